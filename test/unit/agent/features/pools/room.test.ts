import { stateSchema } from '../../../../../agent/core/state/file';
import { EMPTY_STATE } from '../../../../../agent/core/state/state';
import { MODULES } from '../../../../../agent/modules';
import { parseVersioned } from '../../../../../agent/platform/stored-file';
import { poolNotes } from '../../../../../bin/ecs-hpc/commands/pool/status';
import { GIB, MINUTE } from '../../simulated-node';
import { PoolNode, SOURCE } from './pool-node';

/* The node has 90 GiB beside its standing pool. */

let bed: PoolNode;
beforeEach(async () => {
  bed = await PoolNode.boot();
  await bed.settle();
});

const create = (name: string, gib: number, fields = {}) =>
  bed.ask('create', name, { size: gib * GIB, s3: SOURCE, ...fields });
const attribute = () => bed.node.instance.attributes['hpc.pools'];
const freeGiB = () => bed.node.remaining.memory / GIB;

describe('beside open-ended holds', () => {
  test.each([
    [
      'create',
      'other',
      { size: 21 * GIB },
      /needs 21 GiB.* 90 GiB.*take 70 GiB \("cache" 40 GiB, "pool:weights" 30 GiB\).*leaves 20 GiB/,
    ],
    ['refresh', 'weights', {}, /old and the new.*needs 60 GiB.*take 40 GiB.*leaves 50 GiB/],
    ['resize', 'weights', { size: 51 * GIB }, /needs 51 GiB.*leaves 50 GiB/],
  ])('%s %s %j is refused, by a dry run too', async (action, name, fields, arithmetic) => {
    await bed.node.reserve('cache', 40 * GIB);
    await create('weights', 30);
    const { disk } = bed.node;
    for (const dryRun of [true, false]) {
      const reply = await bed.ask(action, name, { ...fields, dryRun });
      expect(reply).toMatchObject({ outcome: 'refused', message: expect.stringMatching(arithmetic) });
    }
    expect(bed.node.disk).toBe(disk);
  });

  test('a refresh counts twice while it waits, and once while it loads or its old version is in use', async () => {
    const outcome = async () => (await bed.node.reserve('cache', 60 * GIB, { dryRun: true })).outcome;
    await create('weights', 30);
    bed.storage.offered('weights').users = 1;
    const task = bed.node.queueJob(50 * GIB);
    await bed.ask('refresh', 'weights');
    expect(await outcome()).toBe('refused');
    bed.node.ecs.stopTask({ cluster: 'hpc', task });
    await bed.settle({ loads: false });
    expect([bed.status('weights').state, await outcome()]).toEqual(['loading', 'done']);
    await bed.settle();
    expect([bed.status('weights').retiredUsers, await outcome()]).toEqual([1, 'done']);
  });

  test('a refresh that becomes impossible gives back what it gathered, and the pool stays', async () => {
    await bed.node.reserve('cache', 40 * GIB, { forMs: 600 * MINUTE });
    await create('weights', 30);
    await bed.ask('refresh', 'weights');
    expect(freeGiB()).toBeLessThan(1);
    await bed.node.reserve('cache', 40 * GIB);
    await bed.settle();
    expect([freeGiB(), bed.node.problems]).toEqual([20, ['wait-impossible']]);
    expect(bed.status('weights')).toMatchObject({ mountable: true, detail: expect.stringContaining('leaves 50 GiB') });
    expect((await bed.ask('resize', 'weights', { size: 29 * GIB })).outcome).toBe('waiting');
    expect((await bed.ask('cancel', 'weights')).outcome).toBe('done');
    expect([freeGiB(), bed.node.problems]).toEqual([20, []]);
  });
});

describe('cancel', () => {
  test.each([
    ['weights', 'waits', 4],
    ['weights', 'loads', 4],
    ['genome', 'loads', 10],
  ])('of a refresh of %s that %s leaves the pool as it was', async (name, phase, gib) => {
    await create('weights', 4);
    const old = bed.storage.offered(name);
    if (phase === 'waits') bed.node.queueJob(84 * GIB);
    const refresh = await bed.submit('refresh', name, { sourceVersion: 'v2' });
    await bed.settle({ loads: false });
    expect(bed.status(name).reservedMiB).toBeGreaterThan(gib * GIB);
    expect((await bed.ask('cancel', name, { dryRun: true }, { loads: false })).message).toMatch(
      /^would cancel the refresh/,
    );

    expect(await bed.ask('cancel', name)).toMatchObject({
      outcome: 'done',
      message: expect.stringMatching(/^cancelled the refresh/),
      pool: { state: 'ready', reservedMiB: gib * GIB },
    });
    expect(bed.storage.offered(name)).toBe(old);
    expect(bed.storage.memoryOf(name)).toBe(gib * GIB);
    expect(refresh.reply().outcome).toBe('refused');
  });

  test('undoes a growth or a creation that waits', async () => {
    await create('weights', 4);
    bed.node.queueJob(84 * GIB);
    await bed.ask('resize', 'weights', { size: 20 * GIB });
    await create('other', 20);
    expect((await bed.ask('cancel', 'other')).message).toMatch(/^cancelled the creation.*gone/);
    expect((await bed.ask('cancel', 'weights')).message).toMatch(/^cancelled the growth/);
    expect(freeGiB()).toBe(2);
  });

  test('shuts out a late refresh, can arrive twice, and is stored without a new action', async () => {
    await create('weights', 4);
    const issuedAt = bed.node.time;
    for (const _ of [1, 2]) {
      const reply = await bed.ask('cancel', 'weights', { issuedAt });
      expect(reply).toMatchObject({ outcome: 'done', message: expect.stringMatching(/^nothing to cancel/) });
    }
    expect((await bed.ask('refresh', 'weights', { issuedAt: issuedAt - 1 })).outcome).toBe('refused');
    expect(JSON.parse(bed.node.disk).pools[0]).not.toHaveProperty('action');
    expect((await bed.ask('cancel', 'wieghts')).outcome).toBe('refused');
  });
});

describe('memory that is in use and not held', () => {
  async function losePlaceholders() {
    await create('scratch', 30, { s3: undefined });
    const version = bed.storage.offered('scratch');
    const task = bed.node.queueJob(80 * GIB);
    for (const { arn } of bed.node.placeholders()) bed.node.ecs.stopTask({ cluster: 'hpc', task: arn });
    await bed.settle();
    return { version, task };
  }

  test.each([false, true])('keeps new tasks from the pool until it is (state lost: %s)', async (losesState) => {
    const { version, task } = await losePlaceholders();
    if (losesState) bed.node.disk = JSON.stringify(EMPTY_STATE);
    bed.restart();
    await bed.settle();
    const status = bed.status('scratch');
    expect(status).toMatchObject({ state: 'waiting', mountable: false, unreservedMiB: 30 * GIB - status.reservedMiB });
    expect([bed.storage.offered('scratch'), version.isMounted, attribute()]).toEqual([undefined, true, ':genome@v1:']);
    expect(bed.node.problems).toContain('pool-unreserved');

    bed.node.ecs.stopTask({ cluster: 'hpc', task });
    await bed.settle();
    expect(bed.storage.offered('scratch')).toBe(version);
    expect([attribute(), bed.node.problems]).toEqual([':genome@v1:scratch:', []]);
  });

  test('is not presumed while the ECS agent is silent, or placeholders have yet to be adopted', async () => {
    await create('weights', 4);
    bed.node.disk = JSON.stringify(EMPTY_STATE);
    bed.restart();
    for (const ecsAgentDown of [true, false, false]) {
      bed.node.ecsAgentDown = ecsAgentDown;
      await bed.pass(1000);
      expect(bed.status('weights').mountable).toBe(true);
    }
  });

  test("includes a standing pool's share of a DAEMON placeholder that has gone, also after a restart", async () => {
    bed = await PoolNode.boot(undefined, { big: { size: 70 * GIB, source: { s3: SOURCE } } });
    await bed.pass(1000);
    expect([bed.status('big').reservedMiB, bed.status('big').mountable]).toEqual([65_535, true]);
    await bed.settle();

    const containerInstances = [bed.node.arn];
    bed.node.ecs.updateContainerInstancesState({ cluster: 'hpc', containerInstances, status: 'DRAINING' });
    await bed.settle();
    expect(bed.status('big')).toMatchObject({ mountable: false, unreservedMiB: 70 * GIB - 65_535 });
    bed.restart();
    await bed.pass(1000);
    expect(bed.status('big').mountable).toBe(false);

    bed.node.ecs.updateContainerInstancesState({ cluster: 'hpc', containerInstances, status: 'ACTIVE' });
    await bed.settle();
    expect(bed.status('big').mountable).toBe(true);
  });
});

test('a pool that lacks objects whose keys shared a path says so, in a reply and in status', async () => {
  await create('weights', 4);
  Object.assign(bed.storage.offered('weights').manifest, { replacedFiles: 2 });
  const { outcome, message, pool } = await create('weights', 4);
  const sentence = expect.stringContaining('without 2 objects of its source');
  expect([outcome, message, poolNotes([pool])]).toEqual(['done', sentence, [sentence]]);
});

test("files beyond a live pool's size are reserved, and a standing pool says that they are not", async () => {
  Object.assign(bed.storage, { usedMiB: 10 * GIB, filesMiB: 100 });
  expect((await create('weights', 1)).pool).toMatchObject({ state: 'ready', usedMiB: 1124, reservedMiB: 1128 });
  expect(bed.status('genome')).toMatchObject({ mountable: true, detail: expect.stringContaining('100 MiB more') });
  expect(bed.node.placeholders('pool:genome')).toEqual([]);

  await bed.submit('refresh', 'weights');
  await bed.settle({ loads: false });
  expect(bed.status('weights')).toMatchObject({ state: 'loading', reservedMiB: 2 * 1128 });
});

test('a change that is not carried out is never done', async () => {
  await create('weights', 4);
  const issuedAt = bed.node.time;
  await bed.ask('resize', 'weights', { size: 5 * GIB, issuedAt });
  expect((await bed.ask('resize', 'weights', { size: 5 * GIB, issuedAt })).outcome).toBe('done');
  expect((await bed.ask('resize', 'weights', { size: 6 * GIB, issuedAt })).outcome).toBe('refused');

  const refresh = await bed.submit('refresh', 'weights');
  bed.node.agent.context.store.commit(EMPTY_STATE);
  await bed.settle();
  expect(refresh.reply()).toMatchObject({ outcome: 'refused', message: expect.stringContaining('lost this request') });
});

test('a resize that hangs holds up no pass', async () => {
  await create('weights', 4);
  bed.pools.storage.resize = () => new Promise(() => {});
  expect((await bed.ask('resize', 'weights', { size: 5 * GIB })).outcome).toBe('waiting');
});

test("a desired pool keeps a later release's fields and action", async () => {
  await create('weights', 4);
  const state = JSON.parse(bed.node.disk);
  const [{ current }] = state.pools;
  Object.assign(state.pools[0], { action: 'promote', owner: 'ana' });
  Object.assign(current.definition, { medium: 'disk', source: { ...current.definition.source, region: 'far' } });
  bed.node.agent.context.store.commit(parseVersioned('state.json', JSON.stringify(state), 1, stateSchema(MODULES)));
  await bed.ask('refresh', 'weights');
  expect(JSON.parse(bed.node.disk).pools).toMatchObject([
    { owner: 'ana', current: { definition: { medium: 'disk', source: { region: 'far' } } } },
  ]);
});

test("a loader's command is not logged", async () => {
  Object.assign(bed.pools.spec, { liveLoaders: true });
  await create('index', 1, { image: 'example/loader', command: ['--token', 'hunter2'] });
  Object.assign(bed.pools.spec, { liveLoaders: undefined });
  expect(JSON.stringify(bed.node.logged)).toContain('example/loader');
  expect(JSON.stringify(bed.node.logged)).not.toContain('hunter2');
});
