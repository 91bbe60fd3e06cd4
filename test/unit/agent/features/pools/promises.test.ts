import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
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
const definition = fc.record({
  size: fc.constantFrom(4 * GIB, 10 * GIB, 10 * GIB, 20 * GIB),
  source: fc.record({ s3: fc.constant(SOURCE), version: fc.constantFrom('v1', 'v2', 'v3') }),
});
const deploys: typeof kinds = {
  deploy: [6, { pools: fc.record({ genome: definition, weights: definition }, { requiredKeys: ['genome'] }) }],
  rollBack: [3],
  advance: [16, kinds.advance[1]],
  startReader: [4, { name: fc.constantFrom(...NAMES, 'genome@v1', 'genome@v2') }],
  idle: [2, { minutes: fc.constantFrom(31, 91) }],
};
const label = fc.constantFrom('v1', 'v2', 'v3');
const keepVersions = fc.constantFrom(undefined, 2, 3, 3);
const anyDefinition = fc
  .tuple(definition, keepVersions, fc.constantFrom(undefined, true))
  .map(([rest, keepVersions, instanceStore]) => ({ ...rest, keepVersions, instanceStore }));
const keeping: typeof kinds = {
  create: [4, { name, size, lateMs, keepVersions, storage: fc.constantFrom(undefined, 'instance-store') }],
  refresh: [8, { ...kinds.refresh[1], sourceVersion: fc.option(label, { nil: undefined }) }],
  rollback: [5, { name, lateMs, sourceVersion: fc.option(label, { nil: undefined, freq: 2 }) }],
  delete: [1, kinds.delete[1]],
  advance: [20, kinds.advance[1]],
};
const anyDeploy: (typeof kinds)[string] = [
  8,
  { pools: fc.record({ genome: anyDefinition, weights: anyDefinition }, { requiredKeys: ['genome'] }) },
];
const historiesOf = (steps: typeof kinds) =>
  fc.array(
    fc.oneof(
      ...Object.entries(steps).map(([kind, [weight, fields]]) => ({
        weight,
        arbitrary: fc.record({ kind: fc.constant(kind), ...fields }),
      })),
    ),
    { minLength: 15, maxLength: 60, size: 'max' },
  );
const histories = fc.oneof(historiesOf(kinds), historiesOf({ ...kinds, ...deploys }));

const historiesWithDiskAndKeeping = fc.oneof(
  historiesOf({ ...kinds, ...keeping }),
  historiesOf({ ...kinds, ...deploys, ...keeping, deploy: anyDeploy }),
);

interface Past {
  /** Newest last. */
  readonly stacks: object[];
  /** MiB that the boot loaded, until placeholders have first held it all. */
  loadedAtBoot: number;
  /** What task definitions asked for until the last deploy, and for how long they must still be able to. */
  changeover?: { readonly label: string; readonly until: number };
}

const asStored = (value) => JSON.parse(JSON.stringify(value));
const memoryOf = (bed: PoolNode) => sum(NAMES.map((pool) => bed.storage.memoryOf(pool)));

/** What must hold between any two effects. */
function violation(bed: PoolNode, past: Past): string | undefined {
  if (bed.storage.forgottenInUse.length > 0) return 'promise 2: memory was handed back while in use';
  const [memory, { covered }] = [memoryOf(bed), bed];
  if (covered >= past.loadedAtBoot) past.loadedAtBoot = 0;
  if (memory > Math.max(covered, past.loadedAtBoot))
    return `promise 2: pools take ${memory} MiB, and the scheduler leaves them ${covered}`;
  if (bed.storage.diskOf() > bed.storage.diskMiB) return `pools take ${bed.storage.diskOf()} MiB of the disk`;
  for (const pool of NAMES) {
    const running = bed.node.placeholders(`pool:${pool}`).filter(({ lastStatus }) => lastStatus === 'RUNNING');
    const own = (STANDING[pool]?.size ?? 0) + sum(running.map(({ needs }) => needs.memory));
    if (past.stacks.length === 1 && bed.storage.memoryOf(pool) > own) return `promise 2: ${pool} has another's room`;
  }
  for (const label of bed.storage.links.keys()) {
    const offered = bed.storage.offered(label);
    if (!(offered?.isMounted && offered.isSealed)) return `${label} is offered half loaded`;
    const [, version] = label.split('@');
    if (version && version !== offered.manifest.definition.source.version) return `${label} is another version`;
  }
  const { changeover } = past;
  if (changeover && bed.node.time < changeover.until && !bed.storage.offered(changeover.label))
    return `${changeover.label} went during the changeover`;
  return undefined;
}

async function play(steps, { hidesUsers = false } = {}): Promise<void> {
  let violated: string | undefined;
  const past: Past = { stacks: [STANDING], loadedAtBoot: 0 };
  let mayBeWithheld = false;
  const check = (node: PoolNode) => {
    violated ??= violation(node, past);
    if (!mayBeWithheld && !node.storage.offered('genome')) violated ??= 'the standing pool is missing';
  };
  const bed = await PoolNode.boot(check);
  const { node, storage } = bed;
  storage.hidesUsers = hidesUsers;
  const newest = new Map<string, { kind: string; issuedAt: number; size?: number; label?: string }>();
  const jobs: string[] = [];
  let readers = [];

  const request = async ({ kind, name, size, lateMs, ...options }) => {
    const issuedAt = node.time + 10 - lateMs;
    const known = newest.get(name);
    if (issuedAt === known?.issuedAt) return;
    const s3 = kind === 'create' ? SOURCE : undefined;
    const { isFinal } = await bed.submit(kind, name, { ...options, size, issuedAt, s3 });
    if (isFinal) return;
    assert(issuedAt > (known?.issuedAt ?? 0), 'a late request was accepted');
    newest.set(name, { kind, issuedAt, size, label: options.sourceVersion });
    if (name === 'genome') past.changeover = undefined;
  };
  const deploy = (pools) => {
    // A node with a full disk cannot store the spec.
    if (node.diskFull) return;
    const before = past.stacks.at(-1);
    for (const pool of NAMES) if (!isDeepStrictEqual(before[pool], pools[pool])) newest.delete(pool);
    const { version } = storage.offered('genome')?.manifest.definition.source ?? {};
    const isConverged = version && !mayBeWithheld && !bed.status('genome').state.match(/loading|waiting/);
    past.changeover = isConverged ? { label: `genome@${version}`, until: node.time + 90 * MINUTE } : undefined;
    past.stacks.push(pools);
    bed.deploy(pools);
  };
  const actions = {
    deploy: ({ pools }) => deploy(asStored(pools)),
    rollBack: () => deploy(past.stacks.at(-2) ?? STANDING),
    idle: ({ minutes }) => {
      node.ecs.settle();
      return bed.pass(minutes * MINUTE);
    },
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
    reboot: async () => {
      readers = [];
      past.changeover = undefined;
      await bed.reboot();
      past.loadedAtBoot = past.stacks.length > 1 ? memoryOf(bed) : 0;
      // A queued job can beat the placeholders of what was not held at launch.
      mayBeWithheld = past.loadedAtBoot > STANDING.genome.size;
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
  for (let hours = 0; hours < (past.stacks.length > 1 ? 2 : 0); hours++) {
    await bed.settle();
    node.time += 91 * MINUTE;
  }
  // A node that has not seen a job come and go finds the room only by trying, ever more rarely.
  const isWaiting = () => NAMES.some((pool) => bed.status(pool)?.state === 'waiting');
  for (let round = 0; round < 2 || (round < 20 && isWaiting()); round++) {
    node.time += 5 * MINUTE;
    await bed.settle();
  }
  mayBeWithheld = false;
  check(bed);
  assert.equal(violated, undefined);
  const held = Math.max(memoryOf(bed), STANDING.genome.size);
  if (past.stacks.length === 1) assert.equal(bed.covered, held, 'promise 3: the reservations are not the pools');
  else
    assert(
      bed.covered <=
        Math.max(held, sum(node.spec.reservations.map(({ memory }) => memory))) + leftByLive(bed) + keptInMemory(bed),
    );
  for (const pool of NAMES) checkAtRest(bed, pool, newest.get(pool), past.stacks.at(-1)[pool]);
}

/** A live pool has placeholders of its own, even where the node registered without more than the stack now needs. */
const leftByLive = (bed: PoolNode) => (bed.status('weights')?.kind === 'live' ? bed.storage.memoryOf('weights') : 0);

/** So has what a standing pool keeps. */
function keptInMemory(bed: PoolNode): number {
  const pools = bed.pools.status.pools.filter(({ kind, storage }) => kind === 'standing' && storage === 'memory');
  return sum(pools.flatMap(({ keptVersions = [] }) => keptVersions.map(({ sizeMiB }) => sizeMiB)));
}

function checkAtRest(bed: PoolNode, pool: string, newest, standing): void {
  const [offered, status] = [bed.storage.offered(pool), bed.status(pool)];
  const [memory, disk] = [bed.storage.memoryOf(pool), bed.storage.diskOf(pool)];
  const kept = status?.keptVersions ?? [];
  const { keepVersions = 1 } = standing ?? offered?.manifest.definition ?? {};
  assert(kept.length < keepVersions, 'more versions are kept than was asked');
  const sizes = [offered?.size ?? 0, ...kept.map(({ sizeMiB }) => sizeMiB)];
  assert.equal(memory + disk, sum(sizes), 'promise 3: an old version remains');
  const reserved = standing?.instanceStore ? 0 : (standing?.size ?? 0);
  assert.equal(status?.reservedMiB ?? 0, Math.max(memory, reserved), 'promise 3: room is left');
  assert.equal(status?.diskMiB ?? 0, disk, 'promise 4: the status is not what is on disk');
  for (const label of bed.storage.links.keys())
    if (label.split('@')[0] === pool) assert.equal(bed.storage.offered(label), offered, 'a kept version is mountable');
  assert.equal(bed.node.instance.attributes['hpc.pools'].includes(`:${pool}`), offered !== undefined);
  assert.equal(status?.sizeMiB, offered?.size, 'promise 4: the status is not what is mounted');

  if (standing && !bed.lacks.some(({ message }) => message.includes(`"${pool}"`))) {
    assert.equal(offered.size, standing.size, 'promise 9: another size, and no lack');
    const content = (definition) => asStored({ ...definition, keepVersions: undefined });
    if (!status.refreshed)
      assert.deepEqual(content(offered.manifest.definition), content(standing), 'promise 9: not as the stack says');
    if (!newest) assert(!status.refreshed, 'a refresh outlasted a deploy');
  }
  // Loads succeed by now and there is room, so only a shrink can be left.
  for (const { code } of bed.lacks) assert.equal(code, 'pool-resize-failed');
  if (!newest && !standing) assert.equal(offered, undefined, 'a pool that was removed remains');

  if (!newest || status?.failure) return;
  assert.equal(status?.state ?? 'ready', 'ready');
  if (newest.kind === 'cancel') return;
  assert.equal(offered === undefined, newest.kind === 'delete', `the newest request was ${newest.kind}`);
  if (offered && newest.size) assert.equal(offered.size, newest.size);
  // A refresh may have failed while the stack's own version was still due, which has been loaded since.
  if (newest.label && (!standing || status.refreshed)) assert.equal(status.sourceVersion, newest.label);
  // One that names a label may have gone back to a kept version.
  if (newest.kind === 'refresh' && !newest.label && !offered.manifest.fromStack)
    assert.equal(offered.manifest.generation, newest.issuedAt);
}

test('pools never take more than is reserved, never show a half, and end as the newest request or deploy asked', async () => {
  await fc.assert(
    fc.asyncProperty(histories, (steps) => play(steps)),
    settings,
  );
}, 3_600_000);

test('the same holds with pools on disk, kept versions and rollbacks, and the disk is never overcommitted', async () => {
  await fc.assert(
    fc.asyncProperty(historiesWithDiskAndKeeping, (steps) => play(steps)),
    settings,
  );
}, 3_600_000);

test('without a look for users, some history hands back memory that is in use', async () => {
  const blind = fc.asyncProperty(historiesOf(kinds), (steps) => play(steps, { hidesUsers: true }));
  const { errorInstance } = await fc.check(blind, { ...settings, numRuns: Math.max(numRuns, 100), endOnFailure: true });
  expect(String(errorInstance)).toContain('promise 2');
});
