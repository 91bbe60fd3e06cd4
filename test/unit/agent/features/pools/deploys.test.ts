import { EMPTY_STATE } from '../../../../../agent/core/state/state';
import { SimulatedFolder } from '../../core/persisted/simulated-folder';
import { GIB, MINUTE } from '../../simulated-node';
import { PoolNode, SOURCE, STANDING } from './pool-node';

/* The node has 100 GiB, and is launched with 10 GiB of `genome@v1`. */

let bed: PoolNode;

async function launch(standing?): Promise<void> {
  bed = await PoolNode.boot(undefined, standing);
  await bed.settle();
}
beforeEach(() => launch());

const version = (label: string, gib = 10) => ({ size: gib * GIB, source: { s3: SOURCE, version: label } });
const attribute = () => bed.node.instance.attributes['hpc.pools'];
const lacks = () => bed.lacks.map(({ kind, code }) => `${kind} ${code}`);
const freeGiB = () => bed.node.remaining.memory / GIB;
const stop = (task: string) => bed.node.ecs.stopTask({ cluster: 'hpc', task });

async function deploy(standing, hosts = {}): Promise<void> {
  bed.deploy(standing);
  await bed.settle(hosts);
}

async function wait(minutes: number, hosts = {}): Promise<void> {
  bed.node.time += minutes * MINUTE;
  await bed.settle(hosts);
}

describe('a new version', () => {
  test('is working at every moment until it is ready, and then both can be mounted', async () => {
    const old = bed.storage.offered('genome');
    bed.deploy({ genome: version('v2', 12) });
    for (let passes = 0; !bed.storage.offered('genome@v2'); passes++) {
      expect(passes).toBeLessThan(20);
      expect(bed.node.agent.convergence.lacks.map(({ kind }) => kind)).toContain('working');
      if (passes % 2 === 1) bed.node.ecs.settle();
      await bed.endLoads();
      await bed.pass(100);
    }
    expect(bed.node.agent.convergence.state).toBe('current');
    await bed.settle();
    expect(bed.storage.offered('genome@v1')).toBe(old);
    expect(bed.storage.offered('genome')).toBe(bed.storage.offered('genome@v2'));
    expect(attribute()).toBe(':genome@v1:genome@v2:');
    expect(bed.status('genome')).toMatchObject({ sourceVersion: 'v2', previousVersion: 'v1', reservedMiB: 22 * GIB });
    expect(bed.ports.state.read().claim('genome').origin).toBe('stack');
  });

  test('leaves the old one until no task has used it for 90 minutes, across restarts', async () => {
    const old = bed.storage.offered('genome');
    await deploy({ genome: version('v2') });
    await wait(80);
    old.users = 1;
    await wait(1);
    await wait(600);
    old.users = 0;
    await wait(1);
    await wait(80);
    bed.restart();
    await bed.settle();
    expect(bed.storage.offered('genome@v1')).toBe(old);
    await wait(10);
    expect([attribute(), bed.storage.memoryOf('genome'), freeGiB()]).toEqual([':genome@v2:', 10 * GIB, 90]);
  });

  test('is rolled back to the old one without a load', async () => {
    const old = bed.storage.offered('genome');
    await deploy({ genome: version('v2') });
    await deploy(STANDING, { failure: 'access denied' });
    expect(bed.storage.offered('genome')).toBe(old);
    expect([bed.storage.begun, attribute(), lacks()]).toEqual([2, ':genome@v2:genome@v1:', []]);
  });

  test('is listed even if the old label no longer fits in the attribute', async () => {
    const [name, first, second] = ['n', 'a', 'b'].map((letter) => letter.repeat(40));
    for (const label of [first, second]) await deploy({ [name]: version(label) });
    expect(bed.storage.offered(`${name}@${first}`)).toBeDefined();
    expect(attribute()).toBe(`:genome@v1:${name}@${second}:`);
  });

  test('makes way for a third, so that no more than two are held', async () => {
    await deploy({ genome: version('v2') });
    await deploy({ genome: version('v3') });
    expect([attribute(), freeGiB()]).toEqual([':genome@v2:genome@v3:', 80]);
  });

  test('that fails leaves the old one, and is tried again later or at the next start', async () => {
    await deploy({ genome: version('v2') }, { failure: 'access denied' });
    expect(bed.lacks).toMatchObject([{ kind: 'failed', message: expect.stringMatching(/v2: access denied/) }]);
    expect([attribute(), freeGiB(), bed.node.problems, bed.storage.begun]).toEqual([':genome@v1:', 90, [], 2]);
    await wait(30, { failure: 'access denied' });
    expect([bed.storage.begun, lacks()]).toEqual([3, ['failed pool-load-failed']]);

    bed.restart();
    expect(lacks()).toEqual(['working pool-loading']);
    await bed.settle();
    expect([bed.status('genome').sourceVersion, bed.status('genome').failure]).toEqual(['v2', undefined]);
  });

  test('is blocked while tasks have the room, and only the stack can call it off', async () => {
    const task = bed.node.queueJob(85 * GIB);
    await deploy({ genome: version('v2') });
    expect([lacks(), bed.storage.begun]).toEqual([['blocked pool-no-room'], 1]);
    expect((await bed.ask('cancel', 'genome')).message).toContain('the stack asks for this');
    stop(task);
    await bed.settle();
    expect([lacks(), bed.status('genome').sourceVersion]).toEqual([[], 'v2']);
  });

  test('takes no room while a hold with no end is in its way', async () => {
    await bed.node.reserve('cache', 85 * GIB);
    await deploy({ genome: version('v2') });
    expect([bed.lacks[0].message, freeGiB()]).toEqual([expect.stringContaining('"cache" 85 GiB'), 5]);
    await bed.node.release('cache');
    await bed.settle();
    expect(lacks()).toEqual([]);
  });

  test('that can never fit beside the old makes the node outdated, and takes no room', async () => {
    await launch({ genome: version('v1', 60) });
    await deploy({ genome: version('v2', 60) });
    expect(bed.lacks).toMatchObject([{ kind: 'fixed', message: expect.stringMatching(/120 GiB.*100 GiB/) }]);
    expect([attribute(), freeGiB()]).toEqual([':genome@v1:', 40]);
  });

  test('that is smaller leaves the old one its room, though the DAEMON placeholder is resized', async () => {
    await launch({ genome: version('v1', 70) });
    await deploy({ genome: version('v2', 20) });
    expect([attribute(), bed.covered >= 90 * GIB, bed.node.problems]).toEqual([':genome@v1:genome@v2:', true, []]);
  });

  test('is not loaded on a node that is retiring, which does not hold up the deploy', async () => {
    bed.node.queueJob(GIB);
    await bed.settle();
    bed.node.submit({ verb: 'retire' });
    await deploy({ genome: version('v2') });
    expect([lacks(), bed.storage.begun]).toEqual([['blocked pool-draining'], 1]);
  });

  test('is not loaded again when the state is lost', async () => {
    await deploy({ genome: version('v2') });
    bed.node.disk = JSON.stringify(EMPTY_STATE);
    bed.restart();
    await bed.settle();
    expect([bed.storage.begun, lacks(), bed.status('genome').sourceVersion]).toEqual([2, [], 'v2']);
  });
});

describe('a reboot', () => {
  const offered = () => bed.storage.offered('genome').manifest.definition;

  test('loads what the stack says before the node joins, and only that', async () => {
    await deploy({ genome: version('v2', 12) });
    await bed.reboot();
    expect(offered()).toEqual(version('v2', 12));
    await bed.settle();
    expect([bed.storage.begun, attribute(), lacks(), freeGiB()]).toEqual([3, ':genome@v2:', [], 88]);
  });

  test('falls back on what the node had', async () => {
    await deploy({ genome: version('v2') }, { loads: false });
    await bed.reboot(({ source }) => (source.version === 'v2' ? 'access denied' : undefined));
    expect(offered()).toEqual(version('v1'));
    await expect(bed.reboot(() => 'access denied')).rejects.toThrow('cannot load pool "genome": access denied');
  });

  test('loads nothing into room that was never held', async () => {
    bed.node.queueJob(89 * GIB);
    await deploy({ genome: version('v1', 20), index: version('v1', 5) });
    await bed.reboot();
    expect([offered().size, bed.storage.offered('index')]).toEqual([10 * GIB, undefined]);
    await bed.settle();
    expect([offered().size, attribute()]).toEqual([20 * GIB, ':genome@v1:index@v1:']);
  });
});

describe('a new size', () => {
  test('is given in place, once it is held', async () => {
    const pool = bed.storage.offered('genome');
    const task = bed.node.queueJob(88 * GIB);
    await deploy({ genome: version('v1', 15) });
    expect([pool.size, lacks(), bed.status('genome').mountable]).toEqual([10 * GIB, ['blocked pool-no-room'], true]);
    stop(task);
    await bed.settle();
    expect([pool.size, lacks(), bed.storage.begun]).toEqual([15 * GIB, [], 1]);
    await deploy({ genome: version('v1', 12) });
    expect([pool.size, freeGiB()]).toEqual([12 * GIB, 88]);
  });

  test.each([
    ['failed', STANDING.genome.source],
    ['blocked', undefined],
  ])('below its use is %s, and what is in use stays held', async (kind, source) => {
    await launch({});
    await deploy({ data: { size: 20 * GIB, source } });
    bed.storage.usedMiB = 15 * GIB;
    bed.node.queueJob(85 * GIB);
    await deploy({ data: { size: 10 * GIB, source } });
    expect(bed.lacks).toMatchObject([{ kind, message: expect.stringContaining('15 GiB in use') }]);
    expect([bed.covered, bed.status('data').mountable]).toEqual([20 * GIB, true]);
  });
});

test('other options are loaded as a version, but a writable pool waits for its tasks to end', async () => {
  await launch({ ...STANDING, scratch: { size: GIB } });
  const scratch = bed.storage.offered('scratch');
  scratch.users = 1;
  await deploy({ genome: { ...STANDING.genome, uid: 7 }, scratch: { size: GIB, uid: 7 } });
  expect(bed.storage.offered('genome@v1').manifest.definition.uid).toBe(7);
  expect([bed.storage.offered('scratch'), lacks(), freeGiB()]).toEqual([scratch, ['blocked pool-in-use'], 89]);
  scratch.users = 0;
  await bed.settle();
  expect([bed.storage.offered('scratch').manifest.definition.uid, lacks()]).toEqual([7, []]);
});

test('a node that was launched without pools gets one, and gives it up when it has gone unused', async () => {
  await launch({});
  await deploy(STANDING);
  const pool = bed.storage.offered('genome@v1');
  pool.users = 1;
  bed.node.queueJob(95 * GIB);
  await deploy({});
  await wait(120);
  expect(bed.status('genome')).toMatchObject({ removed: true, mountable: true, reservedMiB: 10 * GIB });
  pool.users = 0;
  await wait(1);
  await wait(90);
  expect([bed.status('genome'), attribute(), bed.covered]).toEqual([undefined, 'none', 0]);
});

test('a pool that was removed comes back without a load, or can be deleted at once', async () => {
  await deploy({});
  await deploy(STANDING);
  expect([bed.storage.begun, bed.status('genome').removed]).toEqual([1, undefined]);
  await deploy({});
  expect((await bed.ask('delete', 'genome')).outcome).toBe('done');
});

test('a first IPC namespace needs a new instance, and the pool stays as the last deploy left it', async () => {
  await deploy({ genome: version('v2', 12) });
  await deploy({ genome: { ...version('v3', 30), ipcNamespace: true }, index: version('v1', 1) });
  expect(lacks()).toEqual(['fixed pool-ipc-runtime']);
  await wait(90);
  expect([attribute(), freeGiB()]).toEqual([':genome@v2:index@v1:', 87]);
});

describe("a node's own refresh", () => {
  beforeEach(() => bed.ask('refresh', 'genome', { sourceVersion: 'mine' }));

  test('lasts until a deploy changes that pool, which also shuts out a late one', async () => {
    await deploy({ ...STANDING, index: version('v1', 1) });
    expect(bed.status('genome')).toMatchObject({ sourceVersion: 'mine', refreshed: true });
    const issuedAt = bed.node.time;
    await deploy({ genome: version('v1', 11) });
    expect(bed.status('genome')).toMatchObject({ sourceVersion: 'v1', refreshed: undefined });
    expect((await bed.ask('refresh', 'genome', { issuedAt })).outcome).toBe('refused');
  });

  test('is not loaded again when the stack catches up with it', async () => {
    await deploy({ genome: version('mine') });
    expect([bed.storage.begun, lacks(), bed.status('genome').refreshed]).toEqual([2, [], undefined]);
  });
});

describe('a live pool whose name the stack takes', () => {
  test('stays as it is, on a full node too, if it is what the stack says', async () => {
    await bed.ask('create', 'weights', { size: 60 * GIB, s3: SOURCE, sourceVersion: 'v1' });
    const pool = bed.storage.offered('weights');
    for (const _ of [1, 2]) bed.node.queueJob(30 * GIB);
    await deploy({ ...STANDING, weights: version('v1', 60) });
    expect(bed.storage.offered('weights')).toBe(pool);
    expect(bed.status('weights')).toMatchObject({ kind: 'standing', state: 'ready', reservedMiB: 60 * GIB });
    expect([bed.node.agent.convergence.lacks, bed.ports.state.read().liveClaims.size]).toEqual([[], 0]);
  });

  test('is replaced like any old version', async () => {
    await bed.ask('create', 'weights', { size: 4 * GIB, s3: SOURCE, sourceVersion: 'old' });
    await deploy({ ...STANDING, weights: version('v1', 2) });
    expect(attribute()).toBe(':weights@old:genome@v1:weights@v1:');
    await wait(90);
    expect(freeGiB()).toBe(88);
  });
});

describe('a persisted pool', () => {
  beforeEach(async () => {
    const folder = new SimulatedFolder();
    Object.defineProperty(folder, 'time', { get: () => bed.node.time });
    bed = await PoolNode.boot(undefined, STANDING, { persisted: folder.port() }, { persistedPath: folder.path });
    await bed.settle();
  });

  const persist = (fields = {}, hosts = {}) =>
    bed.ask('create', 'weights', { size: 4 * GIB, s3: SOURCE, persist: true, ...fields }, hosts);
  const origin = () => bed.ports.state.read().claim('weights').origin;

  test('is resized and refreshed by persisted changes, until the node changes it itself', async () => {
    const change = (action: string, fields = {}) => bed.ask(action, 'weights', { ...fields, persist: true });
    await persist();
    expect([(await change('resize', { size: 5 * GIB })).pool.sizeMiB, bed.storage.begun]).toEqual([5 * GIB, 2]);
    await change('refresh');
    await change('resize', { size: 7 * GIB });
    expect([bed.storage.begun, origin()]).toEqual([3, 'persisted']);
    expect(await change('refresh', { sourceVersion: 'v2' })).toMatchObject({
      message: expect.stringContaining('is ready'),
      pool: { sourceVersion: 'v2' },
    });
    await bed.ask('resize', 'weights', { size: 6 * GIB });
    expect(origin()).toBeUndefined();
  });

  test.each([
    [4, undefined, true],
    [3, undefined, false],
    [4, 'access denied', false],
  ])('with %s of its 4 GiB held at boot, and the failure %s, is loaded by then: %s', async (gib, failure, isLoaded) => {
    await persist({}, { loads: false });
    bed.node.heldAtBoot = { 'pool:weights': gib * GIB };
    await bed.reboot(({ size }) => (size === 4 * GIB ? failure : undefined));
    expect(bed.storage.offered('weights') !== undefined).toBe(isLoaded);
  });
});
