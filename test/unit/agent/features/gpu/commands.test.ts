import { once } from 'node:events';
import * as fs from 'node:fs';
import { xidLine } from '../../../../sandbox/node/gpus/gpus';
import { useMachines } from './gpu-host';

/* The bundled agent, with no spec, daemon or AWS. */

const machineWith = useMachines();
const SHORT = '--attempts 2 --interval 50ms';

describe('gpu wait', () => {
  test('prints one line of JSON, and logs on stderr', async () => {
    expect(await machineWith(4).json('gpu wait --expect 4')).toEqual({
      code: 0,
      json: { ready: true, expected: 4, found: 4, waitedMs: expect.any(Number) },
      stderr: expect.stringMatching(/^attempt 1 of 10: 4 of 4 GPUs ready after \w+\n$/),
    });
  });

  test('never waits for none', async () => {
    const machine = machineWith(0);
    fs.rmSync(machine.host.path('/dev'), { recursive: true });
    const { code, json } = await machine.json('gpu wait --expect 0');
    expect([code, json, machine.gpus.calls]).toEqual([0, { ready: true, expected: 0, found: 0, waitedMs: 0 }, []]);
  });

  test('does not sit out an attempt once the driver is there, nor run nvidia-smi before', async () => {
    const machine = machineWith(2);
    machine.gpus.unload();
    const { child, ended } = machine.start('gpu wait --expect 2 --interval 1h');
    await once(child.stderr, 'data');
    expect(machine.gpus.calls).toEqual([]);
    machine.gpus.install(2);
    expect(await ended).toMatchObject({ code: 0, stdout: 'ready: 2 of 2 GPUs\n' });
  });

  test.each([
    ['three device nodes', (gpus) => gpus.setDeviceNodes(3), 3, '/dev has 3 of 4'],
    ['only nvidiactl', (gpus) => gpus.setDeviceNodes(0), 0, '/dev has 0 of 4'],
    ['three that answer', (gpus) => gpus.answerFor(3), 3, 'lists 3 of 4'],
    ['a fabric that is not up', (gpus) => gpus.answerFor(4, { 'fabric.state': 'In Progress' }), 3, 'In Progress'],
  ])('gives up on %s', async (_name, spoil, found, cause) => {
    const machine = machineWith(4);
    spoil(machine.gpus);
    expect(await machine.json(`gpu wait --expect 4 ${SHORT}`)).toMatchObject({
      code: 1,
      json: { ready: false, expected: 4, found },
      stderr: expect.stringMatching(new RegExp(`^attempt 1 of 2.*\nattempt 2 of 2.*\ngave up.*${cause}.*\n$`)),
    });
  });
});

describe('gpu check', () => {
  test("is healthy with an application's fault", async () => {
    const machine = machineWith(2);
    machine.gpus.logKernel(xidLine(31));
    expect(await machine.json('gpu check --expect 2')).toMatchObject({
      code: 0,
      json: { healthy: true, found: 2, problems: [], warnings: [`xid-31: ${xidLine(31)}`] },
    });
  });

  test('names each fault once, also from a last line with no end', async () => {
    const machine = machineWith(3);
    machine.gpus.answerFor(3, { 'temperature.gpu': '[GPU requires reset]' });
    machine.write('/dev/kmsg', [119, 119, 79].map((xid) => xidLine(xid)).join('\n'));
    const { code, json } = await machine.json('gpu check --expect 4');
    expect([code, json.healthy, json.found]).toEqual([1, false, 3]);
    expect(json.problems.map((text) => text.split(':')[0])).toEqual(['xid-119', 'xid-79', 'needs-reset', 'missing']);
  });

  test('needs no driver for no GPUs, and says when it cannot see the kernel log', async () => {
    const machine = machineWith(0);
    machine.gpus.unload();
    fs.rmSync(machine.host.path('/dev/kmsg'));
    expect(await machine.start('gpu check --expect 0').ended).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^healthy: found 0 of 0 GPUs\nwarning: no-kernel-log: .*ENOENT/),
    });
  });
});

test.each([
  ['check', /--expect/],
  ['check --expect=', /--expect "" .*whole number from 0/],
  ['wait --expect 1.5', /--expect "1.5"/],
  ['wait --expect 1 --attempts 0', /--attempts "0" .*from 1/],
  ['wait --expect 1 --interval 3', /"3" has no unit/],
])('gpu %s is bad usage', async (words, message) => {
  expect(await machineWith(1).json(`gpu ${words}`)).toMatchObject({
    code: 2,
    json: { message: expect.stringMatching(message) },
  });
});
