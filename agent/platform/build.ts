import * as fs from 'node:fs';
import * as path from 'node:path';
import type { CoreStatus } from '../../lib/model/protocol';

/** The bundler writes `build.json` beside the bundles. */
export function readBuild(): CoreStatus['agent'] {
  return JSON.parse(fs.readFileSync(path.join(__dirname, 'build.json'), 'utf8'));
}
