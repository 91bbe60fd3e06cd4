import * as fs from 'node:fs';
import { MIB, noise } from '../../unit/agent/features/pools/s3-loader/bed';
import { onDisk, startStorageBed } from './storage-bed';

const FILES = { a: 'first', 'deep/b': 'second', c: 'third' };
const TREE = { ...FILES, 'deep/': '' };

async function loaded(target = onDisk(1)) {
  const bed = await startStorageBed();
  for (const [name, text] of Object.entries(FILES)) bed.put(name, text);
  const version = await bed.load(target);
  expect(version.failure).toBeUndefined();
  expect(bed.downloads()).toEqual(['a', 'c', 'deep/b']);
  return { bed, version };
}

test('a pool on disk is read-only, outlasts a power cut with its kept version, and is freed whole', async () => {
  const { bed, version: kept } = await loaded();
  bed.put('c', 'newer');
  const current = await bed.load(onDisk(2));
  bed.storage.supersede(kept);
  expect(bed.downloads()).toEqual(['c']);
  expect(() => fs.writeFileSync(`${bed.pool()}/a`, '')).toThrow('EROFS');

  await bed.reboot(onDisk(2));
  expect(bed.downloads()).toEqual([]);
  expect(bed.tree()).toEqual({ ...TREE, c: 'newer' });
  expect(() => fs.writeFileSync(`${bed.pool()}/a`, '')).toThrow('EROFS');
  expect(bed.version(current)).toMatchObject({ phase: 'loaded', published: true });
  expect(bed.version(kept)).toMatchObject({ phase: 'loaded', published: false });
  bed.storage.publish(kept);
  expect(bed.tree()).toEqual(TREE);

  for (const version of [kept, current]) await bed.free(version);
  expect(fs.readdirSync(bed.disk)).toEqual([]);
  expect(bed.reports).toEqual([]);
});

test('after a reboot, only the files that are missing or were changed are fetched again', async () => {
  const { bed, version } = await loaded();
  const { files, disk } = bed.paths(version);
  const { atime, mtime } = fs.statSync(`${files}/a`);
  fs.writeFileSync(`${files}/a`, 'FIRST', { flush: true });
  fs.utimesSync(`${files}/a`, atime, mtime);
  fs.rmSync(`${files}/deep/b`);
  fs.writeFileSync(`${files}/planted`, 'text', { flush: true });

  await bed.reboot(onDisk(1));
  expect(bed.downloads()).toEqual(['a', 'deep/b']);
  expect(bed.tree()).toEqual(TREE);
  expect(bed.reports).toEqual([expect.stringContaining('its files have changed')]);
  expect(fs.existsSync(disk)).toBe(false);
});

test('a load that the disk has no room for fails with the figures, and the pool stays as it was', async () => {
  const { bed } = await loaded();
  bed.put('large', noise(40 * MIB));
  bed.fillUpTo(1024 + 20);
  const failed = await bed.load(onDisk(2));
  expect(failed.failure).toMatch(/^it needs 41\s?MiB of the instance store, which has .* free.*scratch files/);
  expect(bed.downloads()).toEqual([]);
  await bed.free(failed);
  expect(fs.existsSync(bed.paths(failed).disk)).toBe(false);
  expect(bed.tree()).toEqual(TREE);
});

test('a refresh of a pool in memory downloads only what has changed', async () => {
  const inMemory = (generation) => onDisk(generation, { instanceStore: undefined });
  const { bed } = await loaded(inMemory(1));
  bed.put('a', 'FIRST');
  bed.sandbox.s3.delete('data', 'set/c');
  await bed.load(inMemory(2));
  expect(bed.downloads()).toEqual(['a']);
  expect(bed.tree()).toEqual({ a: 'FIRST', 'deep/': '', 'deep/b': 'second' });
});
