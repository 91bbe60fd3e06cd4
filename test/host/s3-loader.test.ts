import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { MIB, noise, startLoaderBed } from '../unit/agent/features/pools/s3-loader/bed';
import { requireIsolation } from './isolation';

/* The S3 loader on a real tmpfs, mounted as a pool is. */

const CAPACITY = 20 * MIB;
const FILES = { large: noise(CAPACITY - 3 * 4096 - 1), zeros: Buffer.alloc(4097), tiny: noise(1) };

async function loadInto(size: number) {
  requireIsolation();
  const bed = await startLoaderBed();
  for (const [name, body] of Object.entries(FILES)) bed.put(name, body);
  execFileSync('mount', ['-t', 'tmpfs', '-o', `size=${size},huge=within_size`, 'pool', bed.into]);
  try {
    return { ...(await bed.load({ capacity: CAPACITY })), freePages: fs.statfsSync(bed.into).bfree };
  } finally {
    execFileSync('umount', [bed.into]);
  }
}

test('a source that the plan finds to fit exactly does, and leaves no hole for a reader to pay for', async () => {
  expect(await loadInto(CAPACITY)).toMatchObject({ code: 0, stderr: '', freePages: 0 });
});

test('a pool that fills up all the same fails the load at once', async () => {
  const stderr = expect.stringMatching(/^cannot store s3:\/\/data\/set\/\w+: ENOSPC/);
  expect(await loadInto(CAPACITY - 4096)).toMatchObject({ code: 1, stderr });
});
