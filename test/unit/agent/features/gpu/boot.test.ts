import * as fs from 'node:fs';
import { mergeEcsConfig } from '../../../../../agent/core/boot/ecs-config';
import { readLaunchedSpec } from '../../../../../agent/core/state/spec';
import { awaitGpus, expectationFor, verifyGpuList } from '../../../../../agent/features/gpu/boot';
import { inventoryRecord, verdictRecord } from '../../../../../agent/features/gpu/records';
import { MODULES } from '../../../../../agent/modules';
import { NODE_PATHS } from '../../../../../lib/model/layout';
import { GPU_LIST } from '../../../../sandbox/node/gpus/gpus';
import { specWith } from '../../spec';
import { useMachines } from './gpu-host';

const BOOT_ID = '/proc/sys/kernel/random/boot_id';
const GPU = {
  counts: { 'g6e.12xlarge': 4, 'm7i.large': 0 },
  attempts: 10,
  intervalMs: 3000,
  onMissing: 'wait',
  onFault: 'retire',
  faultDrainMs: 0,
  checkIntervalMs: 60_000,
};
const machineWith = useMachines();

const verify = (host) => verifyGpuList(host, readLaunchedSpec(host, MODULES));

/** A machine whose boot step has found its four GPUs. */
function booted(gpu = {}) {
  const machine = machineWith(4);
  machine.write(BOOT_ID, 'first\n');
  machine.write(NODE_PATHS.spec, JSON.stringify(specWith({ gpu: { ...GPU, ...gpu } })));
  inventoryRecord(machine.host).write({ expected: 4 });
  return machine;
}

test("the count is the type's, or else the override, or else unknown", () => {
  expect(expectationFor('g6e.12xlarge', GPU)).toEqual({ expected: 4 });
  expect(expectationFor('m7i.large', { ...GPU, otherCount: 2 })).toEqual({ expected: 0 });
  expect(expectationFor('g9.large', { ...GPU, otherCount: 2 })).toEqual({ expected: 2 });
  expect(expectationFor('constructor', GPU)).toEqual({ expected: 0, unknownType: 'constructor' });
});

describe("ecs-init's list", () => {
  test.each([
    [undefined, /ENOENT.*ECS_ENABLE_GPU_SUPPORT/],
    ['{"GPUIDs":', /cannot read/],
    ['{"GPUIDs":null}', /listed 0 of 4/],
    ['{"GPUIDs":["a","b","c"]}', /listed 3 of 4/],
  ])('%s is refused, unless the node may carry on', (text, message) => {
    const [strict, lenient] = [booted(), booted({ onMissing: 'continue' })];
    if (text) for (const machine of [strict, lenient]) machine.write(GPU_LIST, text);
    expect(() => verify(strict.host)).toThrow(message);
    expect(inventoryRecord(strict.host).read().listRefusal).toMatch(message);
    expect(() => verify(lenient.host)).not.toThrow();
  });

  test('is refused while a GPU has failed', () => {
    const { host, gpus } = booted();
    gpus.listForEcs();
    verdictRecord(host).write({ fault: { code: 'xid-119', message: 'Xid 119', at: 0 } });
    expect(() => verify(host)).toThrow('a GPU failed before the node joined: Xid 119');
  });

  test('once accepted, outlasts a second run of the boot, and no longer holds the ECS agent back', async () => {
    const { host, gpus } = booted();
    gpus.listForEcs();
    verify(host);
    await awaitGpus(host, specWith({ gpu: GPU }));
    expect(fs.existsSync(host.path(GPU_LIST))).toBe(true);

    gpus.answerFor(3);
    gpus.listForEcs();
    expect(() => verify(host)).not.toThrow();
  });
});

test('a record holds for one boot, and is set aside and reported if it is damaged or from a later release', () => {
  const machine = booted();
  machine.host.damagedFiles.onReport = () => {};
  verdictRecord(machine.host).write({ registered: 4 });
  expect(verdictRecord(machine.host).read()).toEqual({ registered: 4 });
  machine.write(BOOT_ID, 'second\n');
  expect(verdictRecord(machine.host).read()).toBeUndefined();

  machine.write('/run/ecs-hpc/gpu-verdict.json', '{"vers');
  expect(verdictRecord(machine.host).read()).toBeUndefined();
  machine.write('/run/ecs-hpc/gpu-verdict.json', '{"version":2}');
  expect(verdictRecord(machine.host).read()).toBeUndefined();
  expect(machine.host.damagedFiles.problems[0].message).toMatch(/gpu-verdict.json is from a later release.*kept as/);
});

test("hpc.gpu counts towards ECS's ten attributes", () => {
  const config = `ECS_INSTANCE_ATTRIBUTES=${JSON.stringify({ ...[...'abcdef'] })}\n`;
  const merge = (spec) => mergeEcsConfig(config, specWith(spec), { memory: 4096, cpu: 2048 });
  expect(merge({})).toContain('hpc.capacity');
  expect(() => merge({ gpu: GPU })).toThrow(/11 attributes.*remove 1/);
});
