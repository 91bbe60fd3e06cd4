import * as fs from 'node:fs';
import * as path from 'node:path';
import type { NodeStatus } from '../../lib/model/features';

/** The bundler writes `build.json` beside the bundles. */
export function readBuild(): NodeStatus['agent'] {
  return JSON.parse(fs.readFileSync(path.join(__dirname, 'build.json'), 'utf8'));
}
