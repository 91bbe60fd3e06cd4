import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { setImmediate as turn } from 'node:timers/promises';
import { IMAGES } from '../../../../../agent/features/images';
import { Host } from '../../../../../agent/platform/host';
import { imageSentences } from '../../../../../lib/model/features/images/status';

/* The daemon's part, with a scripted `docker`. A real one is in the host tier. */

const IN_ECR = '444455556666.dkr.ecr.us-east-1.amazonaws.com/serve:1';
const OK = { code: 0, stdout: '', stderr: '' };

let host: Host;
let now: number;
let pulls: string[];
let removed: string[];
let onPull: (args: string[], signal: AbortSignal) => unknown;
beforeEach(() => {
  host = new Host(fs.mkdtempSync(path.join(os.tmpdir(), 'images-')));
  fs.mkdirSync(host.path('/proc/sys/kernel/random'), { recursive: true });
  fs.writeFileSync(host.path('/proc/sys/kernel/random/boot_id'), 'b');
  [now, pulls, removed, onPull] = [0, [], [], () => OK];
  host.run = async (command, args: string[], { signal } = {}) => {
    if (command === 'aws') return { ...OK, stdout: 'password\n' };
    if (args.includes('inspect')) return { ...OK, code: 1, stderr: 'No such image' };
    if (args.includes('rm')) removed.push(args.at(-1));
    if (!args.includes('pull')) return OK;
    pulls.push(args.at(-1));
    return (await onPull(args, signal)) as typeof OK;
  };
});
afterEach(() => fs.rmSync(host.path('/'), { recursive: true }));

function daemon(images) {
  const ports = { spec: { images }, now: () => now, random: () => 0, wake() {}, log: { info() {}, warn() {} } };
  const { part } = IMAGES.start(ports as never, { host } as never);
  const passes = async (count, { tasks = [], apartMs = 1000 } = {}) => {
    for (let pass = 0; pass < count; pass++, now += apartMs) {
      await part.reconcile({ containerInstance: 'i', at: now, tasks });
      await turn();
    }
  };
  return { part, passes, sentences: () => imageSentences(part.status['images' as never]) };
}

test("a deploy's new image is pulled, the old one removed, and the rest left", async () => {
  await daemon(['example/a:1', 'example/b:1']).passes(4);
  const after = daemon(['example/a:1', 'example/b:2']);
  await after.passes(4);
  expect(pulls).toEqual(['example/a:1', 'example/b:1', 'example/b:2']);
  expect(removed).toEqual(['example/b:1']);
  expect(after.sentences()[1]).toMatch(/^Prefetch of example\/b:2: pulled in /);
});

test('a deploy that drops the last image removes it too', async () => {
  const before = { images: ['example/a'] };
  await daemon(before.images).passes(2);
  const { part, lacks } = IMAGES.follow({} as never, {} as never, before as never);
  await daemon(part.images).passes(2);
  expect([removed, lacks]).toEqual([['example/a'], []]);
});

test('a failing image is tried nine times, holds up no other, and is neither a problem nor a lack', async () => {
  onPull = (args) => (args.includes('example/bad') ? { ...OK, code: 1, stderr: 'denied' } : OK);
  const { part, passes, sentences } = daemon(['example/bad', 'example/good', '--all-tags']);
  await passes(3);
  expect(pulls).toEqual(['example/bad', 'example/good']);
  await passes(40, { apartMs: 60 * 60_000 });
  expect(pulls).toHaveLength(10);
  expect(sentences()).toEqual([
    'Prefetch of example/bad: failed (cannot pull example/bad: denied).',
    expect.stringContaining('pulled'),
    "Prefetch of --all-tags: failed (it is not an image's name).",
  ]);
  expect([part.problems, part.lacks, part.keepsNode]).toEqual([undefined, undefined, undefined]);
});

test('a pull gives way to a task that is slow to start, and goes on afterwards', async () => {
  let ended: Promise<unknown>;
  onPull = (_, signal) => {
    ended = new Promise((resolve) => signal.addEventListener('abort', () => resolve({ ...OK, code: 127 })));
    return ended;
  };
  const { passes, sentences } = daemon(['example/large']);
  const tasks = [{ arn: 'task', phase: 'pending' }];
  await passes(1);
  await passes(31, { tasks });
  await ended;
  await passes(3, { tasks });
  expect(sentences()).toEqual(['Prefetch of example/large: waiting (it gave way to a task).']);
  expect(pulls).toHaveLength(1);
  onPull = () => OK;
  await passes(2);
  expect(sentences()).toEqual([expect.stringContaining('pulled')]);
});

test("nothing is pulled while the boot's process is at it", async () => {
  const lock = host.path(`/run/ecs-hpc/prefetching/${process.ppid}`);
  fs.mkdirSync(lock, { recursive: true });
  const { passes } = daemon(['example/a']);
  await passes(2);
  expect(pulls).toEqual([]);
  fs.rmdirSync(lock);
  await passes(1);
  expect(pulls).toEqual(['example/a']);
});

test("ECR's password reaches Docker in a file that is gone afterwards", async () => {
  let file: string;
  let login: object;
  onPull = ([, folder]) => {
    file = path.join(folder, 'config.json');
    login = JSON.parse(fs.readFileSync(file, 'utf8'));
    return OK;
  };
  await daemon([IN_ECR]).passes(1);
  expect(login).toEqual({ auths: { [IN_ECR.split('/')[0]]: { auth: btoa('AWS:password') } } });
  expect(fs.existsSync(file)).toBe(false);
});
