import * as fs from 'node:fs';
import * as path from 'node:path';
import * as tar from 'tar';
import type * as today from '../../lib';
import { TODAY } from '../compat/release';

const DOWNLOAD = `
  const { S3 } = require(process.argv[1]);
  const [, Bucket, Key] = /^s3:..([^/]+).(.+)$/.exec(process.argv.at(-2));
  new S3({ forcePathStyle: true }).getObject({ Bucket, Key })
    .then(({ Body }) => require("node:fs/promises").writeFile(process.argv.at(-1), Body));`;

/** `aws s3 cp URL FILE`, from the sandbox's S3 and with the node's role, so that the stack's grants are put to use. */
export const AWS_STAND_IN = `exec "$ECS_HPC_NODE" -e '${DOWNLOAD}' -- '${require.resolve('@aws-sdk/client-s3')}' "$@"`;

export function buildIn(tree: string): string {
  return JSON.parse(fs.readFileSync(path.join(tree, 'bundle/agent/build.json'), 'utf8')).build;
}

/** Today's library, but for an agent whose daemon dies as it starts. */
export function libraryWithBrokenAgent(build: string): typeof today {
  // Within today's tree, so that it uses today's `node_modules`.
  const tree = path.join(TODAY, '.cache/broken-agent');
  fs.rmSync(tree, { recursive: true, force: true });
  for (const part of ['lib', 'bundle/agent'])
    fs.cpSync(path.join(TODAY, part), path.join(tree, part), { recursive: true });

  const agent = path.join(tree, 'bundle/agent');
  const about = path.join(agent, 'build.json');
  fs.writeFileSync(about, JSON.stringify({ ...JSON.parse(fs.readFileSync(about, 'utf8')), build }));
  fs.writeFileSync(path.join(agent, 'daemon.js'), 'process.exit(1);\n');
  tar.create({ sync: true, gzip: true, cwd: agent, file: `${agent}.tar.gz` }, fs.readdirSync(agent));
  return require(path.join(tree, 'lib'));
}
