import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { type Amounts, RESOURCES } from '../../../lib/model/quantities';
import type { AgentRequest } from '../../../lib/model/verbs/verb';
import { type LocalNode, Sandbox, SSM_POLL_MS } from '../../sandbox';
import { sized } from '../../support/soak';
import { assemblyOf, eventually } from '../bed';
import { askOnce } from '../bed/agent-socket';
import { heldFor, placeholdersOf } from '../bed/ledger';

/*
 * The real daemon, killed in the middle of changes. Tasks are entries in ECS's ledger rather than containers,
 * which would take ten times as long. A seed fixes the changes and where each kill aims, though not the timing.
 */

jest.setTimeout(180_000);

/** 200 kills in a soak. Each history has a sandbox of its own, which slows down as stopped tasks pile up. */
const SEEDS = sized({ quick: [1], soak: [1, 2, 3, 4, 5] }).map(
  (offset) => Number(process.env.CRASH_SEED ?? 0) + offset,
);
const KILLS = sized({ quick: 25, soak: 40 });
const NAMES = ['cache', 'index'];
const NOTHING: Amounts = { memory: 0, cpu: 0 };

const amounts = fc.record({
  memory: fc.oneof(
    fc.integer({ min: 1, max: 8 }).map((gib) => gib * 1024),
    fc.integer({ min: 6, max: 8192 }),
  ),
  cpu: fc.constantFrom(0, 0, 512, 2048),
});
const rounds = fc.record({
  name: fc.constantFrom(...NAMES),
  wanted: fc.oneof({ arbitrary: amounts, weight: 4 }, { arbitrary: fc.constant(NOTHING), weight: 1 }),
  /** The kill comes this many milliseconds after this many changes to ECS's ledger. */
  ledgerChanges: fc.integer({ min: 0, max: 9 }),
  delayMs: fc.constantFrom(0, 0, 1, 3, 6, 12),
  /** Otherwise the next change and kill land on an agent that is still recovering. */
  settles: fc.integer({ min: 0, max: 3 }).map((n) => n === 0),
});

let sandbox: Sandbox;
let node: LocalNode;
/** What is known of each name. `lowest` is the least that it was asked to be since it last settled. */
let books: Map<string, { wanted: Amounts; lowest: Amounts; held: Amounts }>;

beforeEach(async () => {
  sandbox = await Sandbox.start({ app: await assemblyOf('bin/app.ts'), newNodeDelayMs: SSM_POLL_MS });
  sandbox.faults.taskDelayMs = { start: 10, stop: 10 };
  [node] = sandbox.nodes;
  books = new Map(NAMES.map((name) => [name, { wanted: NOTHING, lowest: NOTHING, held: NOTHING }]));
});
afterEach(() => sandbox?.stop());

/** The agent's own client would hide a lost request by resending it. */
const ask = (request: AgentRequest) => askOnce(node, request);

async function reported(name: string) {
  const found = (await ask({ verb: 'status' })).status.reservations.find((each) => each.name === name);
  const amountsOf = ({ memoryMiB = 0, cpuUnits = 0 } = {}) => ({ memory: memoryMiB, cpu: cpuUnits });
  return { wanted: amountsOf(found?.wanted), held: amountsOf(found?.held) };
}

const least = (a: Amounts, b: Amounts) => ({ memory: Math.min(a.memory, b.memory), cpu: Math.min(a.cpu, b.cpu) });
const covers = (have: Amounts, need: Amounts) => RESOURCES.every((resource) => have[resource] >= need[resource]);

/** Calls `listener` at each change to ECS's ledger, before the caller that made it has its reply. */
function watchLedger(listener: () => void): () => void {
  const { onChange } = sandbox.ecs;
  sandbox.ecs.onChange = () => {
    listener();
    onChange();
  };
  return () => {
    sandbox.ecs.onChange = onChange;
  };
}

/** Returns the reply, if one got out before the kill. */
async function changeAndKill(request: AgentRequest, { ledgerChanges, delayMs }) {
  let seen = 0;
  let stopWatching;
  const reply = ask(request);
  const aim = new Promise<void>((resolve) => {
    stopWatching = watchLedger(() => ++seen === ledgerChanges && resolve());
    if (ledgerChanges === 0) resolve();
  });
  await Promise.race([aim, reply]);
  if (delayMs > 0) await sleep(delayMs);
  await node.daemon.kill();
  stopWatching();
  return reply;
}

/** No leak and nothing missing: ECS comes to hold exactly what is wanted, in placeholders that all count. */
async function settle() {
  await eventually(async () => {
    for (const [name, { wanted }] of books) {
      expect({ name, ...heldFor(node, name) }).toEqual({ name, ...wanted });
      const unsettled = placeholdersOf(node, name).filter(
        (task) => `${task.lastStatus} ${task.desiredStatus}` !== 'RUNNING RUNNING',
      );
      expect(unsettled).toEqual([]);
      expect(await reported(name)).toEqual({ wanted, held: wanted });
    }
  });
  for (const book of books.values()) book.lowest = book.wanted;
}

test.each(SEEDS)(`kill -9 at ${KILLS} moments during changes loses nothing (seed %i)`, async (seed) => {
  const { ecs, cluster } = sandbox;
  ecs.registerTaskDefinition({ family: 'job', containerDefinitions: [{ name: 'main', image: 'job', memory: 4096 }] });
  const [job] = ecs.startTask({
    cluster,
    taskDefinition: 'job',
    containerInstances: [node.containerInstanceArn],
  }).tasks;
  const free = node.remaining();

  const dips = [];
  watchLedger(() => {
    for (const [name, book] of books) {
      const held = heldFor(node, name);
      if (!covers(held, least(book.held, book.lowest))) dips.push({ name, ...book, now: held });
      book.held = held;
    }
  });

  let interrupted = 0;
  for (const round of fc.sample(rounds, { seed, numRuns: KILLS * 10, unbiased: true })) {
    const { name, wanted } = round;
    const book = books.get(name);
    book.lowest = least(book.lowest, wanted);
    const request: AgentRequest = wanted.memory ? { verb: 'reserve', name, ...wanted } : { verb: 'release', name };

    const reply = await changeAndKill(request, round);

    if (reply) {
      expect(reply).toMatchObject({ outcome: 'done' });
      expect(least(heldFor(node, name), wanted)).toEqual(wanted);
    }
    await node.startDaemon();
    // A change that was acknowledged is kept. One that was not is kept whole or not at all.
    const stored = (await reported(name)).wanted;
    expect(reply ? [wanted] : [wanted, book.wanted]).toContainEqual(stored);
    book.wanted = stored;
    for (const [each, known] of books) {
      const claim = await reported(each);
      expect(claim.wanted).toEqual(known.wanted);
      // No overcommit: what the agent says that it holds, ECS cannot give to a task.
      const usable = least(claim.held, known.wanted);
      expect(least(heldFor(node, each), usable)).toEqual(usable);
    }
    if (round.settles) await settle();
    expect(dips).toEqual([]);
    if (!reply && ++interrupted === KILLS) break;
  }
  expect(interrupted).toBe(KILLS);

  await settle();
  for (const [name, book] of books) {
    Object.assign(book, { wanted: NOTHING, lowest: NOTHING });
    await ask({ verb: 'release', name });
  }
  await settle();
  expect(dips).toEqual([]);
  expect(node.remaining()).toEqual(free);
  expect(ecs.task(job.taskArn)).toMatchObject({ lastStatus: 'RUNNING', desiredStatus: 'RUNNING' });
  expect((await ask({ verb: 'status' })).status.problems).toEqual([]);
});
