import * as path from 'node:path';
import * as fc from 'fast-check';
import * as budget from '../../agent/core/control/reply-budget';
import { LOCAL_MODULES } from '../../agent/modules';
import { judgeWait } from '../../bin/ecs-hpc/commands/reserve/following';
import { layOutMemory } from '../../bin/ecs-hpc/commands/status/memory-layout';
import { findReply } from '../../bin/ecs-hpc/features';
import { isAdvancing, judgePoolChange } from '../../lib/model/features/pools/status';
import { POOL_CREATE } from '../../lib/model/features/pools/verbs';
import { MAX_RESERVATIONS } from '../../lib/model/names';
import { MAX_AMOUNT } from '../../lib/model/quantities';
import { sized } from '../support/soak';
import { figures, NOW, PLAIN, reservation, statusReply, target } from '../unit/bin/fixtures';
import { statusText } from '../unit/bin/wiring';
import { describeWithRelease, releasedTree } from './release';

/** The SSM agent cuts an output of this many bytes. */
const CUT_AT = 24_000;
const fitReply = (reply) => budget.fitReply(reply, LOCAL_MODULES);
const MAX_POOLS = 16;
const REMEMBERED_FAILURES = 64;

const line = (reply) => `${JSON.stringify(reply)}\n`;
const bytes = (reply) => Buffer.byteLength(line(reply));
const many = (length, make) => Array.from({ length }, (_, index) => make(index));
const longName = (stem, index) => `${stem}-${index}-`.padEnd(40, 'x');
const time = (index) => new Date(NOW + index).toISOString();
const holder = (index, unmet?) => ({
  task: String(index).padStart(32, '0'),
  container: 'main',
  cpuClass: 'trainer',
  dedicated: true,
  cpus: `${index},${index + 448}`,
  unmet,
});
const cpusWith = (holders) => ({
  domains: [],
  system: '0',
  dedicated: '',
  shared: '1',
  sharedContainers: 0,
  holders,
  omittedHolders: 0,
  unmet: [],
});

/** As often at the limit as anywhere below it. */
const upTo = (most) => fc.oneof(fc.constant(most), fc.nat(most));
// JSON takes from one to six bytes for each of these.
const LETTERS = ['a', '"', 'ö', '界', '😀', '\u0001'];

const LIMITS = {
  standing: MAX_RESERVATIONS + MAX_POOLS + 1,
  live: MAX_RESERVATIONS,
  releasing: MAX_RESERVATIONS,
  pools: MAX_POOLS,
  failedPools: REMEMBERED_FAILURES,
  holders: 448,
  cpuIds: 4096,
  problems: 60,
  warnings: 32,
  amount: MAX_AMOUNT,
  messageLength: 3000,
  sourceLength: POOL_CREATE.parameters.source.maxLength,
};

function busyStatus({ amount, messageLength, sourceLength, ...count }, letter) {
  const [message, source] = [messageLength, sourceLength].map((length) => letter.repeat(length || 1));
  const size = figures(amount, amount);
  const entry = (stem, changes) => (index) =>
    reservation({
      name: longName(stem, index),
      state: ['held', 'starting', 'waiting'][index % 3],
      wanted: size,
      held: size,
      issuedAt: time(index),
      expiresAt: time(1e9),
      detail: `${index % 4} ${message}`,
      ...changes,
    });
  const pool = (stem, states) => (index) => ({
    name: longName(stem, index),
    kind: 'live',
    state: states[index % states.length],
    mountable: true,
    sizeMiB: amount,
    source,
    sourceVersion: longName('v', index),
    writable: false,
    ipcNamespace: false,
    usedMiB: amount,
    reservedMiB: amount,
    retiredVersions: 1,
    retiredUsers: 100,
    progress: { files: 1e7, bytes: 1e13, totalBytes: 1e13 },
    issuedAt: time(index),
    failure: index % 3 ? message : undefined,
    detail: index % 5 ? message : undefined,
  });
  const ids = many(count.cpuIds, (index) => 2 * index).join();
  return statusReply({
    reservations: [
      ...many(count.standing, entry('standing', { kind: 'standing', issuedAt: undefined, expiresAt: undefined })),
      ...many(count.live, entry('live', {})),
      ...many(count.releasing, entry('ended', { state: 'releasing' })),
    ],
    pools: [
      ...many(count.pools, pool('pool', ['waiting', 'loading', 'ready', 'deleting'])),
      ...many(count.failedPools, pool('failed', ['failed'])),
    ],
    cpus: {
      ...cpusWith(many(count.holders, (index) => holder(index, index < 40 ? [message] : undefined))),
      domains: many(8, (node) => ({ socket: node, node, cpus: ids, cores: ids, gpus: ['0000:53:00.0'] })),
      shared: ids,
    },
    gpu: {
      state: 'failed',
      expected: 8,
      found: 7,
      fault: { code: 'xid-79', message },
      warnings: many(count.warnings, (index) => ({ code: `xid-${index}`, message })),
    },
    partition: {
      name: longName('partition', 0),
      kind: 'lent',
      state: 'active',
      foreignTaskCount: 500,
      foreignTasks: many(10, (index) => ({ taskId: holder(index).task, family: 'f'.repeat(255) })),
    },
    retirement: { reason: message, deadline: time(0), replace: true, phase: 'draining' },
    problems: many(count.problems, (index) => ({ code: `some-problem-code-${index % 20}`, message })),
  });
}

/** Checks a status with everything at its limit, and then seeded ones. */
function forBusyStatuses(numRuns, check) {
  const sizes = fc.record(Object.fromEntries(Object.entries(LIMITS).map(([name, most]) => [name, upTo(most)])));
  fc.assert(
    fc.property(sizes, fc.constantFrom(...LETTERS), (size, letter) => check(busyStatus(size, letter))),
    { seed: 1, numRuns, endOnFailure: true, examples: LETTERS.map((letter) => [LIMITS, letter]) },
  );
}

/** All that a CLI decides by. */
function decisions(reply, whole, judge = judgeWait) {
  const answer = { instance: target(1), reply };
  const { state, agent, tasks, reserved, problems, partition, pools } = reply.status;
  const { holders, gaps } = layOutMemory(reply.status, target(1).ecs);
  return {
    node: [reply.outcome, state, agent, tasks, reserved, partition.name, new Set(problems.map(({ code }) => code))],
    memory: [
      holders.filter(({ kind }) => kind === 'tasks' || kind === 'system'),
      gaps.filter(({ code }) => code !== 'not-held'),
    ],
    waits: whole.status.reservations.map(({ name, issuedAt }) => {
      const { outcome, code } = judge({ name, issuedAt: Date.parse(issuedAt) }, { outcome: 'waiting' }, answer, 0);
      return [outcome, code];
    }),
    pools: whole.status.pools
      .filter((it) => it.state !== 'failed')
      .map(({ name, issuedAt }) => {
        const pool = pools.find((it) => it.name === name);
        return [
          judgePoolChange({ action: 'refresh', name, issuedAt: Date.parse(issuedAt) }, pool).outcome,
          isAdvancing(pool),
        ];
      }),
  };
}

test('a status at any or all of the limits fits, says what it lacks, and leads the CLI to the same decisions', () => {
  forBusyStatuses(sized({ quick: 10, soak: 50 }), (whole) => {
    const fitted = fitReply(whole);
    expect(bytes(fitted)).toBeLessThan(CUT_AT);
    const read = findReply(line(fitted));
    expect(read.unreadable).toBeUndefined();
    expect(decisions(read, whole)).toEqual(decisions(whole, whole));

    const { omitted = [], problems, pools, gpu, cpus } = read.status;
    const lacks = (part) => omitted.find((it) => it.part === part)?.count ?? 0;
    expect(omitted.length > 0).toBe(bytes(whole) >= CUT_AT);
    expect(problems.length + lacks('problems')).toBe(whole.status.problems.length);
    expect(pools.length + lacks('pools.failed')).toBe(whole.status.pools.length);
    expect(gpu.warnings.length + lacks('gpu.warnings')).toBe(whole.status.gpu.warnings.length);
    if (cpus) expect(cpus.holders.length + cpus.omittedHolders).toBe(whole.status.cpus.holders.length);
  });
});

test('a reply is changed only from the size at which the SSM agent would cut it', () => {
  const ofSize = (size) =>
    ({ outcome: 'refused', message: 'x'.repeat(size - bytes({ outcome: 'refused', message: '' })) }) as const;
  expect(fitReply(ofSize(CUT_AT - 1))).toEqual(ofSize(CUT_AT - 1));
  expect(bytes(fitReply(ofSize(CUT_AT)))).toBeLessThan(CUT_AT);
});

test('any reply keeps the start of its message, in whole characters', () => {
  const { outcome, message } = fitReply({ outcome: 'refused', message: `denied: ${'😀'.repeat(10_000)}` });
  expect(outcome).toBe('refused');
  expect(message).toMatch(/^denied: (😀){5000,}…$/u);
});

test('containers that have their CPUs go first, and no more of them than must; the CLI says so', () => {
  const holders = [holder(0, ['no isolated CPU is free']), ...many(400, (index) => holder(index + 1))];
  const whole = statusReply({ reservations: [reservation({ detail: 'why' })], cpus: cpusWith(holders) });
  const fitted = fitReply(whole);
  const { cpus, omitted, reservations } = fitted.status;
  expect(bytes(fitted)).toBeGreaterThan(CUT_AT - bytes(holder(400)) - 2);
  expect(reservations).toEqual(whole.status.reservations);
  expect(cpus.holders[0]).toEqual(holders[0]);
  expect(omitted).toEqual([{ part: 'cpus.holders', count: 401 - cpus.holders.length }]);

  const instances = [{ instanceId: 'i-1', capacity: 'gpu', node: findReply(line(fitted)).status }];
  expect(statusText({ cluster: 'hpc', capacities: ['gpu'], instances, now: NOW }, PLAIN)).toContain(
    `Left out to fit Run Command's output: containers with a CPU class (${cpus.omittedHolders}).`,
  );
});

test('beyond the limits the newest reservations stay, and the CLI does not take the others for ended', () => {
  const all = many(300, (index) => reservation({ name: `r${index}`, issuedAt: time(index) }));
  const reply = findReply(line(fitReply(statusReply({ reservations: all }))));
  const wait = (index) =>
    judgeWait({ name: `r${index}`, issuedAt: NOW + index }, {}, { instance: target(1), reply }, 0);
  expect(wait(299).outcome).toBe('done');
  expect(wait(0)).toMatchObject({ outcome: 'failed', code: 'no-status' });
});

test('a part that nothing can shorten costs the details, and not the outcome', () => {
  expect(fitReply(statusReply({ numbers: many(20_000, Number) }))).toEqual({
    outcome: 'done',
    message: expect.stringContaining('too long for Run Command'),
  });
});

describeWithRelease('the released CLI', () => {
  test('reads a status that was made to fit, and its --wait decides the same', () => {
    const from = (file) => require(path.join(releasedTree(), 'bin/ecs-hpc', file));
    const released = { ...from('schemas'), ...from('waiting') };
    forBusyStatuses(15, (whole) => {
      const read = released.findReply(line(fitReply(whole)));
      expect(decisions(read, whole, released.judgeWait)).toEqual(decisions(whole, whole, released.judgeWait));
    });
  }, 180_000);
});
