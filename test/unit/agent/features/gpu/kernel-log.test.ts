import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { drain, KernelLogFollower, readKernelLog } from '../../../../../agent/features/gpu/host/kernel-log';
import { eventually } from '../../../../support/eventually';
import { useMachines } from './gpu-host';

const machineWith = useMachines();
let follower: KernelLogFollower;
afterEach(() => follower?.stop());

function follow(host) {
  const seen = { text: '' };
  follower = new KernelLogFollower(host, (text) => {
    seen.text += text;
  });
  return (expected) => eventually(() => expect(seen.text).toBe(expected));
}

/** Like the device, it never ends while the returned descriptor is open. */
function replaceWithPipe(file) {
  fs.rmSync(file);
  execFileSync('mkfifo', [file]);
  return fs.openSync(file, 'r+');
}

test('a read goes on past overwritten records, stops when none is left, and reports any other error', () => {
  const readAll = (...results) => {
    const texts = [];
    const read = (buffer) => {
      const next = results.shift();
      if (/^E[A-Z]+$/.test(next)) throw Object.assign(new Error(next), { code: next });
      return buffer.write(next);
    };
    drain(read, (text) => texts.push(text));
    return texts;
  };
  expect(readAll('a', 'EPIPE', 'b', 'EAGAIN', 'c')).toEqual(['a', 'b']);
  expect(() => readAll('a', 'EIO')).toThrow('EIO');
});

test('one read does not wait for the end of a log that has none', () => {
  const { host } = machineWith(0);
  const pipe = replaceWithPipe(host.path('/dev/kmsg'));
  fs.writeSync(pipe, 'a\n');
  const texts = [];
  readKernelLog(host, (text) => texts.push(text));
  fs.closeSync(pipe);
  expect(texts).toEqual(['a\n']);
});

/** Follows a device whose reader `interrupt` ends, and expects it to be followed again afterwards. */
async function expectRecovery(interrupt: (endReader: () => void) => Promise<unknown>) {
  const { host } = machineWith(0);
  const file = host.path('/dev/kmsg');
  let pipe = replaceWithPipe(file);
  fs.writeSync(pipe, 'old\n');
  const expectSeen = follow(host);
  await expectSeen('old\n');

  await interrupt(() => fs.closeSync(pipe));
  pipe = fs.openSync(file, 'r+');
  fs.writeSync(pipe, 'new\n');
  await expectSeen('old\nnew\n');
  expect(follower.error).toBeUndefined();
  fs.closeSync(pipe);
}

test('a device is followed, and again after its reader has ended', () =>
  expectRecovery((endReader) => {
    endReader();
    return eventually(() => expect(follower.error).toMatch(/nothing to read/));
  }));

test('a reader that cannot be started again is reported, and tried until it can', () =>
  expectRecovery((endReader) => {
    const spawn = jest.spyOn(require('node:child_process'), 'spawn').mockImplementation(() => {
      throw new Error('spawn ENOMEM');
    });
    endReader();
    return eventually(() => expect(follower.error).toMatch(/ENOMEM/), 10_000).finally(() => spawn.mockRestore());
  }));

test('a plain file is followed as it appears, grows and is replaced', async () => {
  const { host, gpus } = machineWith(0);
  const file = host.path('/dev/kmsg');
  fs.rmSync(file);
  const expectSeen = follow(host);
  expect(follower.error).toMatch(/ENOENT/);

  fs.writeFileSync(file, 'one\n');
  await expectSeen('one\n');
  fs.appendFileSync(file, 'two\n');
  await expectSeen('one\ntwo\n');
  gpus.clearKernelLog();
  fs.appendFileSync(file, '3\n');
  await expectSeen('one\ntwo\n3\n');
  expect(follower.error).toBeUndefined();
});
