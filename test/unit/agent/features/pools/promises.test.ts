import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { sum } from '../../../../../lib/model/quantities';
import { sized } from '../../../../support/soak';
import { GIB, MINUTE } from '../../simulated-node';
import { PoolNode, SOURCE, STANDING } from './pool-node';

/* Random histories of one node's pools, judged by the scheduler's truth and the kernel's. */

// For a longer search: PROPERTY_RUNS=20000 PROPERTY_SEED=7 npx jest pools/promises
const numRuns = Number(process.env.PROPERTY_RUNS ?? sized({ quick: 30, soak: 100 }));
const settings = { seed: Number(process.env.PROPERTY_SEED ?? 5), numRuns };

const NAMES = ['weights', 'genome'];
const name = fc.constantFrom('weights', ...NAMES);
const size = fc.integer({ min: 1, max: 24 }).map((halves) => halves * 512);
const lateMs = fc.constantFrom(0, 0, 0, 15, 3005);
const kinds: Record<string, [weight: number, fields?: object]> = {
  create: [4, { name, size, lateMs }],
  refresh: [4, { name, size: fc.option(size, { nil: undefined, freq: 2 }), lateMs }],
  resize: [3, { name, size, lateMs }],
  delete: [2, { name, lateMs }],
  cancel: [2, { name, lateMs }],
  pass: [10, { afterMs: fc.constantFrom(10, 1000, 20_000) }],
  advance: [8, { failure: fc.constantFrom(undefined, undefined, undefined, 'access denied') }],
  placeholdersMove: [3, { moves: fc.nat(12) }],
  startReader: [4, { name }],
  endReader: [2, { pick: fc.nat() }],
  write: [1, { size }],
  queueJob: [2, { memory: fc.constantFrom(20 * GIB, 40 * GIB, 85 * GIB) }],
  faults: [1, { faults: fc.array(fc.constantFrom(undefined, 'throttle', 'lost-reply'), { maxLength: 6 }) }],
  diskFull: [1, { full: fc.boolean() }],
  crash: [6, { after: fc.nat(12) }],
  reboot: [1],
};
const histories = fc.array(
  fc.oneof(
    ...Object.entries(kinds).map(([kind, [weight, fields]]) => ({
      weight,
      arbitrary: fc.record({ kind: fc.constant(kind), ...fields }),
    })),
  ),
  { minLength: 15, maxLength: 60, size: 'max' },
);

/** What must hold between any two effects. */
function violation(bed: PoolNode): string | undefined {
  if (bed.storage.forgottenInUse.length > 0) return 'promise 2: memory was handed back while in use';
  const memory = sum(NAMES.map((pool) => bed.storage.memoryOf(pool)));
  if (memory > bed.covered) return `promise 2: pools take ${memory} MiB, and the scheduler leaves them ${bed.covered}`;
  for (const pool of NAMES) {
    const offered = bed.storage.offered(pool);
    if (offered && !(offered.isMounted && offered.isSealed)) return `${pool} is offered half loaded`;
  }
  return bed.storage.offered('genome') ? undefined : 'the standing pool is missing';
}

async function play(steps, { hidesUsers = false } = {}): Promise<void> {
  let violated: string | undefined;
  const check = (node: PoolNode) => {
    violated ??= violation(node);
  };
  const bed = await PoolNode.boot(check);
  const { node, storage } = bed;
  storage.hidesUsers = hidesUsers;
  const newest = new Map<string, { kind: string; issuedAt: number; size?: number }>();
  const jobs: string[] = [];
  let readers = [];

  const request = async ({ kind, name, size, lateMs }) => {
    const issuedAt = node.time + 10 - lateMs;
    const known = newest.get(name);
    if (issuedAt === known?.issuedAt) return;
    const { isFinal } = await bed.submit(kind, name, { size, issuedAt, s3: kind === 'create' ? SOURCE : undefined });
    if (isFinal) return;
    assert(issuedAt > (known?.issuedAt ?? 0), 'a late request was accepted');
    newest.set(name, { kind, issuedAt, size });
  };
  const actions = {
    pass: ({ afterMs }) => bed.pass(afterMs),
    advance: async ({ failure }) => {
      for (let turn = 0; turn < 2; turn++) {
        node.ecs.settle();
        await bed.endLoads(failure);
        await bed.pass(1000);
      }
    },
    placeholdersMove: ({ moves }) => {
      for (const move of node.ecs.transitions().slice(0, moves)) node.ecs.step(move);
    },
    startReader: ({ name }) => {
      const version = storage.offered(name);
      if (version) readers.push(version);
      if (version) version.users++;
    },
    endReader: ({ pick }) => {
      for (const version of readers.splice(pick % Math.max(1, readers.length), 1)) version.users--;
    },
    write: ({ size }) => Object.assign(storage, { usedMiB: size }),
    queueJob: ({ memory }) => jobs.push(node.queueJob(memory)),
    faults: ({ faults: [...coming] }) => Object.assign(node, { fault: () => coming.shift() }),
    diskFull: ({ full }) => Object.assign(node, { diskFull: full }),
    crash: ({ after }) => Object.assign(node, { crashAfter: after }),
    reboot: () => {
      readers = [];
      return bed.reboot();
    },
  };
  for (const step of steps) {
    await (actions[step.kind] ?? request)(step);
    check(bed);
    assert.equal(violated, undefined);
  }

  Object.assign(node, { fault: () => undefined, diskFull: false, crashAfter: Number.POSITIVE_INFINITY });
  for (const version of readers) version.users = 0;
  for (const task of jobs.filter((arn) => node.ecs.task(arn).desiredStatus !== 'STOPPED')) {
    node.ecs.stopTask({ cluster: node.spec.cluster, task });
  }
  // A node that has not seen a job come and go finds the room only by trying, ever more rarely.
  const isWaiting = () => NAMES.some((pool) => bed.status(pool)?.state === 'waiting');
  for (let round = 0; round < 2 || (round < 20 && isWaiting()); round++) {
    node.time += 5 * MINUTE;
    await bed.settle();
  }
  assert.equal(violated ?? violation(bed), undefined);
  for (const pool of NAMES) checkAtRest(bed, pool, newest.get(pool));
}

function checkAtRest(bed: PoolNode, pool: string, newest): void {
  const [offered, status] = [bed.storage.offered(pool), bed.status(pool)];
  const placed = sum(bed.node.placeholders(`pool:${pool}`).map(({ needs }) => needs.memory));
  assert.equal(bed.storage.memoryOf(pool), offered?.size ?? 0, 'promise 3: an old version remains');
  assert.equal(placed + (STANDING[pool]?.size ?? 0), offered?.size ?? 0, 'promise 3: the reservation is not the pool');
  assert.equal(bed.node.instance.attributes['hpc.pools'].includes(`:${pool}`), offered !== undefined);
  assert.equal(status?.sizeMiB, offered?.size, 'promise 4: the status is not what is mounted');

  if (!newest || status?.failure) return;
  assert.equal(status?.state ?? 'ready', 'ready');
  if (newest.kind === 'cancel') return;
  assert.equal(offered === undefined, newest.kind === 'delete', `the newest request was ${newest.kind}`);
  if (offered && newest.size) assert.equal(offered.size, newest.size);
  if (newest.kind === 'refresh') assert.equal(offered.manifest.generation, newest.issuedAt);
}

test('pools never take more than is reserved, never show a half, and end as the newest request asked', async () => {
  await fc.assert(
    fc.asyncProperty(histories, (steps) => play(steps)),
    settings,
  );
}, 3_600_000);

test('without a look for users, some history hands back memory that is in use', async () => {
  const blind = fc.asyncProperty(histories, (steps) => play(steps, { hidesUsers: true }));
  const { errorInstance } = await fc.check(blind, { ...settings, numRuns: Math.max(numRuns, 100), endOnFailure: true });
  expect(String(errorInstance)).toContain('promise 2');
});
