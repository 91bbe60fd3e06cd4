import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { moveDockerData } from '../../../../../agent/features/hardware/docker-data';
import { Host } from '../../../../../agent/platform/host';

/* With scripted commands. A real Docker is moved in the host tier. */

jest.mock('../../../../../agent/platform/boot-log');

/** `StartLimitBurst` in Docker's unit. */
const STARTS_A_MINUTE = 3;

let host: Host;
beforeEach(() => {
  host = new Host(fs.mkdtempSync(path.join(os.tmpdir(), 'docker-data-')), { PATH: '/nonexistent' });
});
afterEach(() => fs.rmSync(host.path('/'), { recursive: true }));

test("user data's own restarts of Docker use up neither the move's nor that for IPC pools", async () => {
  let starts = STARTS_A_MINUTE;
  host.run = async (command, [verb]) => {
    if (command === 'systemctl' && verb === 'reset-failed') starts = 0;
    const isRefused = command === 'systemctl' && verb === 'restart' && ++starts > STARTS_A_MINUTE;
    if (isRefused) return { code: 1, stdout: '', stderr: 'start of the service was attempted too often' };
    return { code: 0, stdout: verb === 'info' ? `${host.path('/var/lib/docker')}\n[]` : '', stderr: '' };
  };
  await moveDockerData(host);
  expect(starts).toBe(1);
});
