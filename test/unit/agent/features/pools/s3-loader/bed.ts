import { execFile } from 'node:child_process';
import { createCipheriv } from 'node:crypto';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { startFixture } from '../../../../../sandbox/fixture';

export const MIB = 2 ** 20;
export const LOADER = path.join(__dirname, '../../../../../../bundle/agent/s3-loader.js');

export const MAY_READ = { Effect: 'Allow', Action: 's3:GetObject', Resource: 'arn:aws:s3:::data/set/*' };
export const MAY_LIST = {
  Effect: 'Allow',
  Action: 's3:ListBucket',
  Resource: 'arn:aws:s3:::data',
  Condition: { StringLike: { 's3:prefix': 'set/*' } },
};

/** Bytes without a pattern, so that any misplaced range shows. The same for the same seed. */
export function noise(length: number, seed = 0): Buffer {
  return createCipheriv('aes-128-ctr', Buffer.alloc(16, seed), Buffer.alloc(16)).update(Buffer.alloc(length));
}

/** Each file's text by its path; a folder's path ends in a slash. */
export function treeOf(root: string): Record<string, string> {
  return Object.fromEntries(
    fs.readdirSync(root, { recursive: true, encoding: 'utf8' }).map((name) => {
      const file = path.join(root, name);
      return fs.statSync(file).isDirectory() ? [`${name}/`, ''] : [name, fs.readFileSync(file, 'utf8')];
    }),
  );
}

const folders: string[] = [];
afterEach(() => {
  for (const folder of folders.splice(0)) fs.rmSync(folder, { recursive: true });
});

/** The bundled loader, a role with these statements, and the bucket `data`, whose prefix `set/` is the source. */
export async function startLoaderBed(statements: object[] = [MAY_READ, MAY_LIST]) {
  const sandbox = await startFixture({ statements }, { instances: 0 });
  const parent = fs.mkdtempSync(path.join(os.tmpdir(), 's3-loader-'));
  folders.push(parent);
  const into = path.join(parent, 'pool');
  fs.mkdirSync(into);

  function start({ source = 's3://data/set/', capacity = 1024 * MIB, flags = [], env = {}, nodeFlags = [] } = {}) {
    const options = ['--region', 'us-east-1', '--source', source, '--into', into, '--capacity-bytes', `${capacity}`];
    let resolve;
    const ended = new Promise<{ code: number; events; stderr: string }>((settle) => {
      resolve = settle;
    });
    const child = execFile(
      process.execPath,
      [...nodeFlags, LOADER, ...options, ...flags],
      { env: { ...sandbox.env('Role'), AWS_MAX_ATTEMPTS: '3', ...env } },
      (_, stdout, stderr) => {
        const events = stdout.split('\n').flatMap((line) => (line ? [JSON.parse(line)] : []));
        resolve({ code: child.exitCode, events, stderr });
      },
    );
    return { child, ended };
  }

  return {
    sandbox,
    parent,
    into,
    start,
    load: (options?: Parameters<typeof start>[0]) => start(options).ended,
    put: (name: string, body: Buffer | string, upload?) => sandbox.s3.put('data', `set/${name}`, body, upload),
    holds: (name: string, body: Buffer) => fs.readFileSync(path.join(into, name)).equals(body),
    inputsOf: (operation: string) =>
      sandbox.calls.filter(({ action }) => action === `s3:${operation}`).map(({ input }) => input),
  };
}
