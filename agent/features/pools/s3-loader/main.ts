import { availableParallelism } from 'node:os';
import { parseArgs } from 'node:util';
import { InputError, quote } from '../../../../lib/model/quantities';
import { exitWithCause } from '../loader-parts/exit';
import type { LoadRequest } from './load';
import { parseSource } from './source-listing';
import { Threads } from './threads';

/* s3-loader.js: fills a folder from S3. The agent runs it in the pool's cgroup, which the pages are charged to. */

const LOAD_ATTEMPTS = 12;
/** Fewer for a plan, since a request is waiting for its answer. */
const PLAN_ATTEMPTS = 4;
/** Each costs about 12 MiB of the loader's 512. */
const MAX_THREADS = 16;
const START_MS = 1000;

function wholeNumber(name: string, text: string, radix: 8 | 10 = 10): number {
  if ((radix === 8 ? /^[0-7]+$/ : /^\d+$/).test(text)) return Number.parseInt(text, radix);
  throw new InputError(`${name} ${quote(text)} is not a whole number in base ${radix}`);
}

function readRequest(): LoadRequest {
  const text = { type: 'string' } as const;
  const flag = { type: 'boolean', default: false } as const;
  const { values } = parseArgs({
    options: {
      region: text,
      source: text,
      into: text,
      'capacity-bytes': text,
      uid: text,
      gid: text,
      mode: text,
      include: { ...text, multiple: true },
      exclude: { ...text, multiple: true },
      index: text,
      earlier: text,
      anonymous: flag,
      'requester-pays': flag,
      'plan-only': flag,
      'length-only': flag,
    },
  });
  const required = (name: 'region' | 'source' | 'into' | 'capacity-bytes') => {
    if (!values[name]) throw new InputError(`--${name} is required`);
    return values[name];
  };
  const optional = (name: string, value: string | undefined) => (value ? wholeNumber(name, value) : undefined);
  if (values.anonymous && values['requester-pays']) {
    throw new InputError('a Requester Pays bucket cannot be read anonymously; drop anonymous');
  }
  const planOnly = values['plan-only'];
  return {
    region: required('region'),
    source: parseSource(required('source')),
    into: required('into'),
    capacityBytes: wholeNumber('--capacity-bytes', required('capacity-bytes')),
    uid: optional('--uid', values.uid),
    gid: optional('--gid', values.gid),
    mode: wholeNumber('--mode', values.mode ?? '755', 8),
    include: values.include,
    exclude: values.exclude,
    index: values.index,
    earlier: JSON.parse(values.earlier ?? '[]'),
    anonymous: values.anonymous,
    requesterPays: values['requester-pays'],
    planOnly,
    verifyChecksums: !values['length-only'],
    maxAttempts:
      optional('AWS_MAX_ATTEMPTS', process.env.AWS_MAX_ATTEMPTS) ?? (planOnly ? PLAN_ATTEMPTS : LOAD_ATTEMPTS),
  };
}

/** Left alone, Node 24 lets the garbage of many small requests grow past 100 MiB. */
async function restrainHeap(): Promise<void> {
  const { setFlagsFromString } = await import('node:v8');
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=50');
}

async function main(): Promise<void> {
  const request = readRequest();
  const threads = new Threads(Math.min(availableParallelism(), MAX_THREADS));
  // They start while this thread loads the SDK and lists the source.
  if (!request.planOnly) threads.warmUp();
  const { load } = await import('./load.js');
  await load(request, threads, (event) => process.stdout.write(`${JSON.stringify(event)}\n`));
  process.stdout.write('', () => process.exit(0));
}

// Not at once: after any change of a flag, V8 compiles Node's own modules afresh, in every thread that starts.
setTimeout(restrainHeap, START_MS).unref();
// This covers a broken stdout, which means that the agent has gone.
process.on('uncaughtException', exitWithCause);
main().catch(exitWithCause);
