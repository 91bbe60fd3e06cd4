import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { installIpcRuntime } from '../../../../../agent/features/pools/host/runtime';

/* Making the IPC runtime Docker's default, on a machine that starts Docker with flags as Amazon Linux does. */

let root: string;
beforeEach(() => {
  root = fs.mkdtempSync(path.join(os.tmpdir(), 'runtime-'));
  for (const folder of ['etc/docker', 'etc/sysconfig']) fs.mkdirSync(path.join(root, folder), { recursive: true });
});
afterEach(() => fs.rmSync(root, { recursive: true }));

async function install(settings: string, config = '{}') {
  const files = ['etc/sysconfig/docker', 'etc/docker/daemon.json'].map((file) => path.join(root, file));
  fs.writeFileSync(files[0], settings);
  fs.writeFileSync(files[1], config);
  const answers = ['runc', '', 'ecs-hpc'];
  await installIpcRuntime({
    path: (file) => path.join(root, file),
    run: async () => ({ code: 0 }),
    mustRun: async () => answers.shift(),
  } as never);
  const [settingsAfter, configAfter] = files.map((file) => fs.readFileSync(file, 'utf8'));
  return [settingsAfter, JSON.parse(configAfter)];
}

test.each([
  ['OPTIONS="--debug"\n', 'OPTIONS="--default-runtime ecs-hpc --debug"\n'],
  ["OPTIONS='--default-runtime=runc --debug'\n", "OPTIONS='--default-runtime ecs-hpc --debug'\n"],
  ['OPTIONS="--default-runtime ecs-hpc --debug"\n', 'OPTIONS="--default-runtime ecs-hpc --debug"\n'],
  ['#OPTIONS="--debug"', '#OPTIONS="--debug"\nOPTIONS="--default-runtime ecs-hpc"\n'],
])('the settings %j become %j', async (before, after) => {
  expect(await install(before)).toEqual([after, {}]);
});

test('a default in daemon.json, which would clash with the flag, is taken out', async () => {
  expect((await install('', '{"debug":true,"default-runtime":"runc"}'))[1]).toEqual({ debug: true });
});

test('a damaged daemon.json is named', async () => {
  await expect(install('', '{"debug":')).rejects.toThrow('cannot read /etc/docker/daemon.json');
});
