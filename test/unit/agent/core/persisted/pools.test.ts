import { PoolNode, SOURCE, STANDING, specOf } from '../../features/pools/pool-node';
import { GIB, MINUTE } from '../../simulated-node';
import { SimulatedFolder } from './simulated-folder';

/* Each node has 100 GiB, of which a standing pool takes 10. */

const CREATE = { action: 'create', size: 20 * GIB, s3: SOURCE, sourceVersion: 'v1' };

let folder: SimulatedFolder;
let running: PoolNode;
beforeEach(async () => {
  folder = new SimulatedFolder();
  running = await launch({ settled: true });
});

async function launch({ settled }): Promise<PoolNode> {
  const booted = await folder.boot(specOf(STANDING), { memory: 100 * GIB, cpu: 16 * 1024 });
  const bed = await PoolNode.boot(undefined, STANDING, { ...booted, persisted: folder.port() });
  if (settled) await bed.settle();
  return bed;
}

const WAYS = {
  'the CLI': (request) => folder.persist(request),
  'the documents alone': (request) => ({ ...request, persist: true, commandId: `command-${folder.time}` }),
};

async function persist(fields, way = WAYS['the CLI'], hosts = {}) {
  folder.time = running.node.time;
  const submission = await running.node.send(await way({ verb: 'pool', name: 'llm', ...fields }));
  await running.settle(hosts);
  return submission.reply();
}

async function wait(minutes: number): Promise<void> {
  for (let passed = 0; passed < minutes; passed += 5) await running.pass(5 * MINUTE);
  await running.settle();
}

/** What a task would be given, and the GiB that ECS can give to tasks. */
function stateOf({ storage, node }: PoolNode) {
  const offered = storage.offered('llm');
  const pool = offered && `${offered.manifest.definition.source.version} ${offered.size / GIB}`;
  return { pool, free: Math.round(node.remaining.memory / GIB) };
}

const lacks = ({ node }: PoolNode) => node.agent.convergence.lacks.map(({ code }) => code);

test.each(Object.keys(WAYS))('each change by %s reaches a running node, and a later one as it boots', async (way) => {
  const steps = [
    [CREATE, { pool: 'v1 20', free: 70 }],
    [
      { action: 'resize', size: 24 * GIB },
      { pool: 'v1 24', free: 66 },
    ],
    [
      { action: 'refresh', s3: `${SOURCE}next/`, sourceVersion: 'v2' },
      { pool: 'v2 24', free: 66 },
    ],
    [{ action: 'delete' }, { pool: undefined, free: 90 }],
  ];
  for (const [change, expected] of steps) {
    expect(await persist(change, WAYS[way])).toMatchObject({ outcome: 'done' });
    await wait(5);
    const later = await launch({ settled: false });
    expect([stateOf(running), stateOf(later)]).toEqual([expected, expected]);
    await later.settle();
    expect([stateOf(later), lacks(later), lacks(running)]).toEqual([expected, [], []]);
    expect(later.storage.begun).toBe(expected.pool ? 2 : 1);
  }
});

test('a later node loads a pool that is too large for the setting once its placeholders run', async () => {
  await persist({ ...CREATE, size: 70 * GIB });
  const later = await launch({ settled: false });
  expect(stateOf(later).pool).toBeUndefined();
  await later.settle();
  expect([stateOf(later), lacks(later)]).toEqual([{ pool: 'v1 70', free: 20 }, []]);
});

test('a node that held it from its first boot says that it cannot give the memory back', async () => {
  await persist(CREATE);
  running = await launch({ settled: true });
  await persist({ action: 'delete' });
  expect([stateOf(running), lacks(running)]).toEqual([{ pool: undefined, free: 70 }, ['memory-unregistered']]);
});

test('a load that fails is a lack, until the pool is persisted again', async () => {
  await persist(CREATE, undefined, { failure: 'no such key' });
  expect(lacks(running)).toEqual(['persisted-failed']);
  await persist(CREATE);
  expect([stateOf(running).pool, lacks(running)]).toEqual(['v1 20', []]);
});

test("a node's own deletion stands", async () => {
  await persist(CREATE);
  await running.ask('delete', 'llm');
  running.restart();
  await wait(35);
  expect([stateOf(running), lacks(running)]).toEqual([{ pool: undefined, free: 90 }, []]);
});

test('a pool that a drain took is a lack, and comes back when the drain is undone', async () => {
  const { ecs, arn } = running.node;
  await persist(CREATE);
  ecs.updateContainerInstancesState({ cluster: 'hpc', containerInstances: [arn], status: 'DRAINING' });
  await wait(35);
  expect([stateOf(running), lacks(running)]).toEqual([{ pool: undefined, free: 90 }, ['persisted-let-go']]);
  ecs.updateContainerInstancesState({ cluster: 'hpc', containerInstances: [arn], status: 'ACTIVE' });
  await wait(35);
  expect([stateOf(running), lacks(running)]).toEqual([{ pool: 'v1 20', free: 70 }, []]);
});

test('the stack has its name only until a rollback', async () => {
  await persist(CREATE);
  running.deploy({ ...STANDING, llm: { size: 12 * GIB, source: { s3: SOURCE, version: 'stack' } } });
  await wait(5);
  expect(stateOf(running).pool).toBe('stack 12');
  running.deploy(STANDING);
  await wait(5);
  await wait(180);
  expect([stateOf(running), lacks(running)]).toEqual([{ pool: 'v1 20', free: 70 }, []]);
});
