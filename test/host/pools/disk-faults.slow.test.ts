import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { PoolCgroup } from '../../../agent/features/pools/host/cgroup';
import { checkpoint } from '../../../agent/features/pools/host/disk/checkpoint';
import { tagOf } from '../../../agent/features/pools/host/layout';
import { eventually } from '../../support/eventually';
import { MIB, noise } from '../../unit/agent/features/pools/s3-loader/bed';
import { onDisk, startStorageBed, VOLUME_MIB } from './storage-bed';

const flush = (folder: string) => execFileSync('sync', ['-f', folder]);

async function bedWith(files: Record<string, string | Buffer>) {
  const bed = await startStorageBed();
  for (const [name, body] of Object.entries(files)) bed.put(name, body);
  return bed;
}

/** Begins a load that gets as far as the object `stuck`. */
async function beginStuck(bed, target, options = {}) {
  bed.held.add('stuck');
  const version = bed.storage.begin('weights', target);
  const ended = bed.storage.load(version, options).catch(() => {});
  await eventually(() => expect(fs.statSync(bed.paths(version).diskIndex).size).toBeGreaterThan(0));
  return { version, ended };
}

/** Leaves the files as a crash of the agent does: the load never gets to its end. */
async function crash(bed, { version, ended }) {
  const { diskIndex, manifest } = bed.paths(version);
  const before = [diskIndex, manifest].map((file) => [file, fs.readFileSync(file)] as const);
  await new PoolCgroup(bed.host, version.id).killAll();
  await ended;
  for (const [file, content] of before) fs.writeFileSync(file, content, { flush: true });
  bed.held.clear();
  bed.downloads();
  bed.restartAgent();
}

describe('a load that is cut short', () => {
  test('by a crash is taken up where it was', async () => {
    const bed = await bedWith({ done: 'first', stuck: 'second' });
    const load = await beginStuck(bed, onDisk(1));
    expect(fs.existsSync(bed.pool())).toBe(false);
    await crash(bed, load);
    await bed.free(load.version);
    const version = await bed.load(onDisk(1));
    expect(bed.downloads()).toEqual(['stuck']);
    expect(bed.tree()).toEqual({ done: 'first', stuck: 'second' });
    expect(fs.readdirSync(bed.disk)).toEqual([tagOf(version.id)]);
  });

  test.each([
    ['after a checkpoint keeps what was flushed', true, ['stuck']],
    ['before any checkpoint trusts nothing', false, ['done', 'stuck']],
  ])('by a power cut %s', async (_, isCheckpointed, again) => {
    const bed = await bedWith({ done: 'first', stuck: 'second' });
    const load = await beginStuck(bed, onDisk(1));
    const { checkpoint: file } = bed.paths(load.version);
    if (isCheckpointed) await eventually(() => fs.accessSync(file), 30_000);
    else fs.rmSync(file, { force: true });
    await crash(bed, load);
    await bed.reboot(onDisk(1));
    expect(bed.downloads()).toEqual(again);
    expect(bed.tree()).toEqual({ done: 'first', stuck: 'second' });
    expect(fs.readdirSync(bed.disk)).toHaveLength(1);
  });

  test('by a reboot during a refresh leaves the pool as it was, and the refresh goes on', async () => {
    const bed = await bedWith({ old: 'first' });
    await bed.load(onDisk(1));
    bed.sandbox.s3.delete('data', 'set/old');
    bed.put('done', 'second');
    bed.put('stuck', 'third');
    const load = await beginStuck(bed, onDisk(2));
    await checkpoint(bed.host, load.version.id);
    await crash(bed, load);
    await bed.reboot(onDisk(1), { next: onDisk(2) });
    expect(bed.tree()).toEqual({ old: 'first' });
    await bed.load(onDisk(2));
    expect(bed.downloads()).toEqual(['stuck']);
  });

  test('by a cancel leaves nothing', async () => {
    const bed = await bedWith({ done: 'first', stuck: 'second' });
    const job = new AbortController();
    const { version, ended } = await beginStuck(bed, onDisk(1), { signal: job.signal });
    job.abort();
    await ended;
    await bed.free(version);
    expect(fs.readdirSync(bed.disk)).toEqual([]);
  });

  test('by a disk that fills up says so, and a full disk can still be freed and booted', async () => {
    const bed = await bedWith({ done: 'first' });
    await bed.load(onDisk(1));
    bed.put('stuck', 'second');
    const { version, ended } = await beginStuck(bed, onDisk(2));
    bed.fillUpTo(1);
    expect(() => fs.writeFileSync(`${bed.disk}/rest`, noise(8 * MIB), { flush: true })).toThrow('ENOSPC');
    await ended;
    expect(bed.version(version).failure).toMatch(/^the instance store filled up during the load/);
    await bed.free(version);
    bed.downloads();
    await bed.reboot(onDisk(1));
    expect(bed.downloads()).toEqual([]);
    expect(bed.tree()).toEqual({ done: 'first' });
  });
});

describe('a reboot', () => {
  test.each([
    ['half a record', (record) => fs.truncateSync(record, 40)],
    ["a later release's record", (record) => fs.writeFileSync(record, '{"version":99}')],
    ["another version's record", (record) => execFileSync('sed', ['-i', 's/"weights\\./"other./', record])],
    ['a folder for a record', (record) => execFileSync('sh', ['-c', 'rm "$0" && mkdir "$0"', record])],
    ['a pipe for a record', (record) => execFileSync('sh', ['-c', 'rm "$0" && mkfifo "$0"', record])],
  ])('reports %s, and downloads nothing for it', async (_, damage) => {
    const bed = await bedWith({ a: 'first' });
    damage(bed.paths(await bed.load(onDisk(1))).record);
    flush(bed.disk);
    bed.downloads();
    await bed.reboot(onDisk(1));
    expect(bed.reports).toEqual([expect.stringMatching(/manifest.json was damaged/)]);
    expect(bed.downloads()).toEqual([]);
    expect(bed.tree()).toEqual({ a: 'first' });
    expect(fs.readdirSync(bed.disk)).toHaveLength(1);
  });

  test('loads again if all the records are noise, or the disk is blank', async () => {
    const bed = await bedWith({ a: 'first' });
    const { record, diskIndex, checkpoint } = bed.paths(await bed.load(onDisk(1)));
    for (const file of [record, diskIndex, checkpoint]) fs.writeFileSync(file, noise(100), { flush: true });
    for (const isBlank of [false, true]) {
      bed.downloads();
      await bed.reboot(onDisk(1), { isBlank });
      expect(bed.downloads()).toEqual(['a']);
      expect(bed.tree()).toEqual({ a: 'first' });
    }
  });

  test('brings back no version that was retired, and leaves what is not ours', async () => {
    const bed = await bedWith({ a: 'first' });
    bed.storage.retire(await bed.load(onDisk(1)), { letGo: false });
    fs.writeFileSync(`${bed.disk}/notes`, 'mine', { flush: true });
    await bed.reboot(undefined);
    expect(bed.storage.versions()).toEqual([]);
    expect(fs.readdirSync(bed.disk)).toEqual(['notes']);
  });

  test('mends a version that takes more than is free', async () => {
    const bed = await bedWith({ large: noise(40 * MIB), small: 'text' });
    fs.rmSync(`${bed.paths(await bed.load(onDisk(1))).files}/small`);
    bed.fillUpTo(1024 + 10);
    flush(bed.disk);
    bed.downloads();
    await bed.reboot(onDisk(1));
    expect(bed.downloads()).toEqual(['small']);
    expect(fs.readFileSync(`${bed.pool()}/large`).equals(noise(40 * MIB))).toBe(true);
  });
});

test('a damaged manifest is written again from the copy on disk', async () => {
  const bed = await bedWith({ a: 'first' });
  const version = await bed.load(onDisk(1));
  fs.writeFileSync(bed.paths(version).manifest, '{');
  bed.restartAgent();
  expect(bed.storage.versions()).toEqual([version]);
});

test('a refresh shares the blocks of unchanged files, and gives them its own owner and mode', async () => {
  const bed = await bedWith({ large: noise(40 * MIB) });
  const first = await bed.load(onDisk(1));
  const free = bed.freeMiB();
  await bed.load(onDisk(2, { uid: 7, gid: 8, mode: 0o750 }));
  expect(free - bed.freeMiB()).toBeLessThan(2);
  expect(fs.statSync(`${bed.pool()}/large`)).toMatchObject({ uid: 7, gid: 8, mode: 0o100640 });
  await bed.free(first);
  bed.downloads();
  await bed.reboot(onDisk(2));
  expect(bed.downloads()).toEqual([]);
  expect(fs.readFileSync(`${bed.pool()}/large`).equals(noise(40 * MIB))).toBe(true);
});

test.each([
  ['a source that is too large', { large: Buffer.alloc(65 * MIB) }, /needs 65 MiB.*holds 64 MiB/],
  ['a key that leaves the pool', { fine: 'text', 'z/../../outside': 'text' }, /cannot be a path in a pool/],
  ['a file that is a folder too', { a: 'text', 'a/b': 'text' }, /needs "set\/a" to be a folder/],
  ['a name that is too long', { ['n'.repeat(256)]: 'text' }, /cannot be a path in a pool/],
  ['an empty source', { '': '' }, /no files under/],
])('%s fails the load, and nothing is offered or left', async (_, files, cause) => {
  const bed = await bedWith(files);
  const version = await bed.load(onDisk(1));
  expect(version).toMatchObject({ phase: 'failed', failure: expect.stringMatching(cause) });
  expect(fs.existsSync(bed.pool())).toBe(false);
  await bed.free(version);
  expect(fs.readdirSync(bed.disk)).toEqual([]);
});

test('odd names outlast a reboot', async () => {
  const files = { 'a\ttab': '1', '$(id) "x"': '2', '--flag': '3', é漢: '4', 'manifest.json': '5', empty: '' };
  const bed = await bedWith(files);
  expect((await bed.load(onDisk(1))).failure).toBeUndefined();
  bed.downloads();
  await bed.reboot(onDisk(1));
  expect(bed.reports).toEqual([]);
  expect(bed.downloads()).toEqual([]);
  expect(bed.tree()).toEqual(files);
});

test('a resize is refused below the use, and outlasts a reboot', async () => {
  const bed = await bedWith({ large: noise(20 * MIB) });
  const version = await bed.load(onDisk(1));
  expect(bed.storage.usedBytes(version)).toBe(20 * MIB);
  await expect(bed.storage.resize(version, 16)).rejects.toThrow(/its files take 20\s?MiB/);
  await bed.storage.resize(bed.version(version), 32);
  await bed.reboot(onDisk(1, { size: 32 }));
  expect(bed.version(version)).toMatchObject({ published: true, definition: { size: 32 } });
});

test('without the volume, or without a source, a load says what is missing', async () => {
  const bed = await bedWith({ a: 'first' });
  expect(bed.storage.diskMiB()).toBeGreaterThan(VOLUME_MIB - 1024 - 128);
  expect((await bed.load(onDisk(1, { source: undefined }))).failure).toMatch(/needs a source/);
  execFileSync('umount', [bed.disk]);
  expect(bed.storage.diskMiB()).toBeUndefined();
  expect((await bed.load(onDisk(2))).failure).toMatch(/no instance store/);
  expect(fs.readdirSync(bed.disk)).toEqual([]);
});
