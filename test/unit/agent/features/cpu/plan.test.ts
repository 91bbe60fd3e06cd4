import { cpusOf } from '../../../../../agent/features/cpu/topology';
import { formatIdList } from '../../../../../lib/model/cpu-set';
import { checkProperties, History } from './history';
import { CPU, EFA, pci, server, topologyOf } from './sysfs';

const [GPU0, GPU1, LOST_GPU] = ['0000:10:00.0', '0000:90:00.0', '0000:f0:00.0'];
/** Node 0 has CPUs 0-3,8-11 and node 1 has 4-7,12-15. CPU n and n+8 are one core. */
const FILES = { ...server(), ...pci(GPU0, 0), ...pci(GPU1, 1), ...pci(LOST_GPU, -1), ...pci('0000:91:00.0', 1, EFA) };
const TWO_NODES = topologyOf(FILES);
const ISOLATING = topologyOf({ ...FILES, [`${CPU}/isolated`]: '6-7,14-15' });
const CHIPLETS = topologyOf(server({ nodesPerSocket: 2, cachesPerNode: 2, threads: 1 }));
const HYBRID = topologyOf({
  ...server({ sockets: 1 }),
  [`${CPU}/online`]: '0-3,6-7',
  'sys/devices/cpu_atom/cpus': '0-1',
});

/** The class `it` has `options`, beside one that has none. */
const on = (topology, options = {}, { classes = [], system = undefined, pools = {} } = {}) =>
  new History(topology, { system, classes: [{ name: 'it', ...options }, { name: 'plain' }, ...classes] }, pools);

test.each(Object.entries({ TWO_NODES, ISOLATING, CHIPLETS, HYBRID }))('the properties hold on %s', (_, topology) =>
  checkProperties(topology),
);

describe('packing', () => {
  test('a count is rounded up to whole cores, and the rest is shared until they are freed', () => {
    const history = on(TWO_NODES);
    const job = history.arrive('it', 3);
    expect(job).toMatchObject({ cpus: '0-1,8-9', mems: undefined, unmet: [] });
    expect(history.shared).toBe('2-7,10-15');
    history.leave(job.id);
    expect(history.shared).toBe('0-15');
  });

  test('a job takes one cache rather than the gaps of two, and a small one fills a gap', () => {
    const history = on(CHIPLETS);
    expect([3, 3, 2, 1].map((count) => history.arrive('it', count).cpus)).toEqual(['0-2', '4-6', '8-9', '3']);
  });

  test('a job that needs two nodes takes them in one socket, though the emptiest are in two', () => {
    const history = on(CHIPLETS, {}, { system: { count: 9, list: '8-14,16,24' } });
    expect(history.arrive('it', 12).nodes).toEqual([2, 3]);
  });

  test('on a hybrid, fast cores go first unless the class prefers others, and an odd count is met exactly', () => {
    expect(on(HYBRID).arrive('it', 2).cpus).toBe('2,6');
    expect(on(HYBRID).arrive('it', 3).cpus).toBe('0,2,6');
    expect(on(HYBRID, { preferKind: 'performance' }).arrive('it', 3).cpus).toBe('2-3,6-7');
    expect(on(HYBRID, { preferKind: 'efficiency' }).arrive('it', 2)).toMatchObject({ cpus: '0-1', unmet: [] });
    expect(on(TWO_NODES, { preferKind: 'efficiency' }).arrive('it', 2).unmet).toEqual([
      'too few efficiency cores were free',
    ]);
  });

  test('hidden hyperthreads are held and not used', () => {
    const history = on(TWO_NODES, { hideHyperthreads: true });
    expect(history.arrive('it', 4).cpus).toBe('0-1');
    expect(history.shared).toBe('2-7,10-15');
  });

  test('spreading takes evenly from the nodes, and memory is bound to them', () => {
    const job = on(TWO_NODES, { spread: true, bindMemory: true }).arrive('it', 8);
    expect(job).toMatchObject({ cpus: '0-1,4-5,8-9,12-13', mems: [0, 1] });
  });
});

describe('near', () => {
  test.each([
    [[{ kind: 'gpu' }], [GPU1], [1]],
    [[{ kind: 'efa' }], [], [1]],
    [[{ kind: 'pci', vendor: '1d0f', deviceClass: '02' }], [], [1]],
    [[{ kind: 'pool', name: 'bound' }], [], [1]],
    [[{ kind: 'pci', vendor: '10de' }, { kind: 'efa' }], [], [1]],
  ])('%j is met', (near, gpus, nodes) => {
    expect(on(TWO_NODES, { near }, { pools: { bound: [1] } }).arrive('it', 2, { gpus })).toMatchObject({
      nodes,
      unmet: [],
    });
  });

  test.each([
    [[{ kind: 'gpu' }], [], 'ECS gave it no GPU'],
    [[{ kind: 'gpu' }], ['unknown'], 'cannot find its GPU'],
    [[{ kind: 'gpu' }], [LOST_GPU], 'no NUMA node for its GPU'],
    [[{ kind: 'gpu' }, { kind: 'efa' }], [GPU0], 'near an EFA device (NUMA node 1)'],
    [
      [{ kind: 'pci', vendor: '1d0f', deviceClass: '0108' }],
      [],
      'cannot find a PCI device of vendor 1d0f and class 0108',
    ],
    [[{ kind: 'pool', name: 'loose' }], [], 'the pool loose is not bound'],
    [[{ kind: 'class', name: 'plain' }], [], 'no container of the class plain'],
  ])('%j with GPUs %j runs anyway, with the reason', (near, gpus, reason) => {
    const job = on(TWO_NODES, { near }).arrive('it', 2, { gpus });
    expect(job).toMatchObject({ cpus: '0,8', unmet: [expect.stringContaining(reason)] });
  });

  test('what the near node cannot hold goes to the next nearest', () => {
    const job = on(CHIPLETS, { near: [{ kind: 'pool', name: 'p' }] }, { pools: { p: [3] } }).arrive('it', 10);
    expect(job).toMatchObject({ cpus: '16-17,24-31', unmet: [expect.stringContaining('not all')] });
  });

  test('near a class means near the container of the same task', () => {
    const history = on(TWO_NODES, { near: [{ kind: 'class', name: 'plain' }] });
    history.arrive('plain', 6, { task: 'first' });
    history.arrive('plain', 4, { task: 'second' });
    expect(history.arrive('it', 2, { task: 'second' }).nodes).toEqual([1]);
  });
});

describe('isolated CPUs', () => {
  test('go to those who ask, are not shared, and go to others last', () => {
    const history = on(ISOLATING, { preferIsolated: true });
    expect(history.shared).toBe('0-5,8-13');
    expect(history.arrive('it', 2)).toMatchObject({ cpus: '6,14', unmet: [] });
    expect(history.arrive('plain', 10).cpus).toBe('0-4,8-12');
    history.arrive();
    expect(history.arrive('plain', 2)).toMatchObject({
      cpus: '7,15',
      unmet: [expect.stringContaining('balances no load')],
    });
    expect(history.shared).toBe('5,13');
  });

  test('win over a list, which then chooses among them', () => {
    expect(on(ISOLATING, { preferIsolated: true, preferCpus: '0-1' }).arrive('it', 2).cpus).toBe('6,14');
    expect(on(ISOLATING, { preferIsolated: true, preferCpus: '0,7' }).arrive('it', 2).cpus).toBe('7,15');
  });
});

describe('preferCpus', () => {
  test('is used first, and falls back when its CPUs are taken or absent', () => {
    const history = on(TWO_NODES, { preferCpus: '13,100-200' });
    expect(history.arrive('it', 2)).toMatchObject({ cpus: '5,13', unmet: [] });
    expect(history.arrive('it', 2)).toMatchObject({ cpus: '4,12', unmet: [expect.stringContaining('preferCpus')] });
  });

  test('lists may overlap', () => {
    const history = on(TWO_NODES, { preferCpus: '4-5' }, { classes: [{ name: 'other', preferCpus: '5-6' }] });
    expect(history.arrive('other', 2)).toMatchObject({ cpus: '5,13', unmet: [] });
    expect(history.arrive('it', 2)).toMatchObject({ cpus: '4,12', unmet: [] });
  });

  test('other classes keep off a list while other CPUs are free', () => {
    const history = on(TWO_NODES, { preferCpus: '0-1' });
    expect([8, 4, 2].map((count) => history.arrive('plain', count).cpus)).toEqual(['4-7,12-15', '2-3,10-11', '0,8']);
  });
});

describe('system CPUs', () => {
  const systemOf = (system) => {
    const { cores, unmet } = on(TWO_NODES, {}, { system }).layout.system;
    return [formatIdList(cpusOf(cores)), ...unmet];
  };

  test('a count is spread over the nodes, and a list is widened to whole cores', () => {
    expect(systemOf({ count: 4 })).toEqual(['0,4,8,12']);
    expect(systemOf({ count: 2, list: '7' })).toEqual(['7,15']);
  });

  test('a difference from what ECS was told is reported', () => {
    expect(systemOf({ count: 2, list: '0-1' })).toEqual(['0-1,8-9', expect.stringContaining('comes to 4 CPUs')]);
  });

  test.each([{ count: 16 }, { count: 16, list: '0-7' }, { count: 2, list: '99' }])(
    '%j leaves tasks the machine',
    (system) => {
      expect(systemOf(system)).toEqual(['', expect.stringContaining('does not fit')]);
    },
  );
});

describe('when CPUs run out', () => {
  test('a job shares, and gets cores once enough are freed', () => {
    const history = on(TWO_NODES);
    const first = history.arrive('it', 12);
    const second = history.arrive('it', 6);
    expect(second).toMatchObject({ cpus: undefined, unmet: ['it needs 6 CPUs, and 4 are free'] });
    history.leave(first.id);
    expect(history.look(second.id)).toMatchObject({ cpus: '0-2,8-10', unmet: [] });
  });

  test('the last core stays with the containers that share it', () => {
    const history = on(TWO_NODES);
    history.arrive();
    expect(history.arrive('it', 16).unmet).toEqual([expect.stringContaining('would leave no core')]);
  });

  test('on a machine that is all given away, containers that start later run on the newest job only', () => {
    const history = on(TWO_NODES, {}, { system: { count: 2 } });
    history.arrive('it', 8);
    const newest = history.arrive('it', 6);
    history.arrive();
    expect(history.shared).toBe(newest.cpus);
  });
});

test.each([
  ['other', 2, 'has no class "other"'],
  ['it', 0, 'no cpu of its own'],
])('class %s with %i CPUs shares, with the reason', (cpuClass, count, reason) => {
  expect(on(TWO_NODES).arrive(cpuClass, count)).toMatchObject({
    cpus: undefined,
    unmet: [expect.stringContaining(reason)],
  });
});

test('a container returns to its former cores only if they are its size and free', () => {
  const history = on(TWO_NODES);
  expect(history.arrive('it', 2, { cpus: '6,14' }).cpus).toBe('6,14');
  expect(history.arrive('it', 2, { cpus: '6,14' }).cpus).toBe('4,12');
  expect(history.arrive('it', 2, { cpus: '0-3,8-11' }).cpus).toBe('5,13');
});

describe('containers that already run', () => {
  test('keep the CPUs that ECS counted for them, however newcomers are rounded up', () => {
    const history = on(TWO_NODES);
    history.arrive(undefined, 8, { cpuUnits: 8192 });
    const jobs = Array.from({ length: 7 }, () => history.arrive('it', 1, { cpuUnits: 1024 }));
    expect(jobs.filter(({ cpus }) => cpus)).toHaveLength(4);
    expect(jobs[4].unmet).toEqual([expect.stringContaining('fewer than the 8')]);
    expect(history.plan.shared).toHaveLength(8);
  });

  test('get their cores late, but do not have their memory moved', () => {
    const job = on(TWO_NODES, { bindMemory: true }).arrive('it', 2, { isLongRunning: true });
    expect(job).toMatchObject({ cpus: '0,8', mems: undefined, unmet: [expect.stringContaining('not bound')] });
  });
});
