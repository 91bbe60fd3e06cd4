import { GIB, MINUTE } from '../../simulated-node';
import { PoolNode, SOURCE, STANDING } from './pool-node';

/* The simulated instance store has 60 GiB. */

const onDisk = (gib: number) => ({ size: gib * GIB, storage: 'instance-store', s3: SOURCE });
const standing = (gib: number, version = 'v1') => ({
  size: gib * GIB,
  instanceStore: true,
  source: { s3: SOURCE, version },
});
const lacksOf = (bed: PoolNode) => bed.lacks.map(({ code, kind }) => `${code} ${kind}`);

async function deployed(bed: PoolNode, pools: object) {
  bed.deploy({ ...STANDING, ...pools });
  await bed.settle();
  return lacksOf(bed);
}

test('a live pool on disk starts no placeholder, and keeps an idle node', async () => {
  const bed = await PoolNode.boot();
  await deployed(bed, { llama: standing(10) });
  expect(bed.pools.keepsNode).toBeUndefined();
  const { pool } = await bed.ask('create', 'weights', onDisk(50));
  expect(pool).toMatchObject({ state: 'ready', storage: 'instance-store', diskMiB: 50 * GIB, reservedMiB: 0 });
  expect(bed.covered).toBe(STANDING.genome.size);
  expect(bed.pools.keepsNode).toContain('pool:weights');
  await bed.ask('delete', 'weights');
  expect([bed.pools.keepsNode, bed.storage.diskOf()]).toEqual([undefined, 10 * GIB]);
});

test.each([
  ['create', 'other', onDisk(21), /needs 21 GiB of disk, .* has 60 GiB for pools, of which other pools take 40 GiB/],
  ['refresh', 'weights', {}, /the old and the new version at once, does not fit: it needs 80 GiB/],
  ['resize', 'weights', { size: 61 * GIB }, /needs 61 GiB of disk/],
])('refuses a %s that the disk could never hold', async (action, name, fields, message) => {
  const bed = await PoolNode.boot();
  await bed.ask('create', 'weights', onDisk(40));
  expect(await bed.ask(action, name, fields)).toMatchObject({
    outcome: 'refused',
    message: expect.stringMatching(message),
  });
});

test('a pool waits, with the cause, for disk that tasks still use', async () => {
  const bed = await PoolNode.boot();
  await bed.ask('create', 'old', onDisk(40));
  const old = bed.storage.offered('old');
  old.users = 1;
  await bed.ask('delete', 'old');
  expect(await bed.ask('create', 'weights', onDisk(30))).toMatchObject({
    outcome: 'waiting',
    pool: { state: 'waiting', detail: expect.stringContaining('other versions leave 20 GiB of 60 GiB') },
  });
  old.users = 0;
  await bed.settle();
  expect(bed.status('weights').state).toBe('ready');
});

test('a node without an instance store refuses a live pool, and is outdated by a standing one', async () => {
  const bed = await PoolNode.boot();
  bed.storage.diskMiB = undefined;
  bed.restart();
  expect((await bed.ask('create', 'weights', onDisk(1))).message).toContain('has no instance store; set instanceStore');
  expect(await deployed(bed, { llama: standing(1) })).toEqual(['pool-no-disk fixed']);
});

test('a deploy says what it lacks of the disk, and goes on when a live pool makes room', async () => {
  const bed = await PoolNode.boot();
  await bed.ask('create', 'weights', onDisk(30));
  expect(await deployed(bed, { llama: standing(61) })).toEqual(['pool-no-disk fixed']);
  expect(await deployed(bed, { llama: standing(40) })).toEqual(['pool-no-room blocked']);
  await bed.ask('delete', 'weights');
  expect([lacksOf(bed), bed.status('llama').state]).toEqual([[], 'ready']);
  expect(await deployed(bed, { llama: standing(40, 'v2') })).toEqual(['pool-versions-too-large fixed']);
});

test('a change of storage is a new version, and the old one stays held while tasks use it', async () => {
  const bed = await PoolNode.boot();
  await deployed(bed, { llama: { ...standing(20), instanceStore: undefined } });
  const inMemory = bed.storage.offered('llama');
  inMemory.users = 1;
  expect(await deployed(bed, { llama: standing(20) })).toEqual([]);
  expect(bed.status('llama')).toMatchObject({ storage: 'instance-store', mountable: true, diskMiB: 20 * GIB });
  expect(bed.covered).toBe(30 * GIB);
  inMemory.users = 0;
  bed.node.time += MINUTE;
  await bed.settle();
  expect(bed.covered).toBe(10 * GIB);
});

test('a writable pool on disk is refused, since no instance could load it', async () => {
  const bed = await PoolNode.boot();
  const reply = await bed.ask('create', 'scratch', { ...onDisk(10), s3: undefined }).catch((error) => error);
  expect(reply.message).toMatch(/read-only, and this one has no source/);
});

test('pools in memory carry on when the disk cannot be measured', async () => {
  const bed = await PoolNode.boot();
  Object.defineProperty(bed.storage, 'diskMiB', {
    get() {
      throw new Error('input/output error');
    },
  });
  expect((await bed.ask('create', 'weights', { size: GIB, s3: SOURCE })).outcome).toBe('done');
});

test('a pool that moves to disk does not lose its memory to a live pool that the same deploy takes over', async () => {
  const bed = await PoolNode.boot();
  await bed.ask('create', 'weights', { size: 7 * GIB, s3: SOURCE });
  bed.deploy({ genome: standing(10), weights: { ...standing(4), instanceStore: undefined } });
  expect(bed.ports.claims.standingHeld('genome').memory).toBe(10 * GIB);
});
