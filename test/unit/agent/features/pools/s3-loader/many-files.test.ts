import * as fs from 'node:fs';
import * as path from 'node:path';
import { LOADER_MEMORY_MIB } from '../../../../../../lib/model/features/pools/source';
import { sized } from '../../../../../support/soak';
import { startLoaderBed } from './bed';

const FILES = sized({ quick: 3_000, soak: 100_000 });
/** An empty file needs no request. `EVERY_FILE_FULL=1` gives all of them content, which takes minutes. */
const ONE_IN = process.env.EVERY_FILE_FULL ? 1 : 100;

/** Plays a large instance, where the loader starts all its threads, and prints the peak memory in KiB. */
const REPORT_PEAK = `import os from 'node:os';
  import { isMainThread } from 'node:worker_threads';
  os.availableParallelism = () => 192;
  if (isMainThread) process.on('exit', () => console.error(process.resourceUsage().maxRSS));`;

test(`${FILES} small files are loaded in less than ${LOADER_MEMORY_MIB} MiB`, async () => {
  const bed = await startLoaderBed();
  const nameOf = (index: number) => `shard-${index % 100}/record-${index}`;
  const textOf = (index: number) => (index % ONE_IN === 0 ? `record ${index}` : '');
  const indexes = Array.from({ length: FILES }, (_, index) => index);
  for (const index of indexes) bed.put(nameOf(index), textOf(index));

  const nodeFlags = ['--import', `data:text/javascript,${encodeURIComponent(REPORT_PEAK)}`];
  const { code, events, stderr } = await bed.load({ nodeFlags });
  expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringMatching(/^\d+\n$/) });
  expect(Number(stderr) / 1024).toBeLessThan(LOADER_MEMORY_MIB);
  expect(events.at(-1)).toMatchObject({ event: 'done', files: FILES });
  const isWrong = (index: number) => fs.readFileSync(path.join(bed.into, nameOf(index)), 'utf8') !== textOf(index);
  expect(indexes.filter(isWrong)).toEqual([]);
}, 1_800_000);
