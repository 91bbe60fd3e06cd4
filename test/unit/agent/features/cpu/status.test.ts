import { fitReply, MAX_REPLY_BYTES } from '../../../../../agent/core/control/reply-budget';
import { cpuStatus } from '../../../../../agent/features/cpu/status';
import { LOCAL_MODULES } from '../../../../../agent/modules';
import { cpuMaps } from '../../../../../bin/ecs-hpc/commands/status/cpu/core-map';
import { findReply } from '../../../../../bin/ecs-hpc/features';
import { NOW, PLAIN, statusReply } from '../../../bin/fixtures';
import { statusText } from '../../../bin/wiring';
import { History } from './history';
import { CPU, NODE, pci, range, server, topologyOf } from './sysfs';

/** As the CLI gets it, once Docker has done what was planned. */
function instanceOf(history: History) {
  const containers = history.tenants.map((tenant) => {
    const { cpus = history.shared, mems = [] } = history.look(tenant.id);
    return { ...tenant, name: 'main', cpus, mems: String(mems) };
  });
  const cpus = cpuStatus(history.layout, history.plan, containers as never);
  const node = findReply(JSON.stringify(fitReply(statusReply({ cpus }), LOCAL_MODULES))).status;
  return { instanceId: 'i-1', capacity: 'gpu', outcome: 'done' as const, message: '', node };
}

describe('on a small machine', () => {
  const topology = topologyOf({ ...server(), ...pci('0000:90:00.0', 1), [`${CPU}/isolated`]: '7,15' });
  const history = new History(topology, { system: { count: 2 }, classes: [{ name: 'own', bindMemory: true }] });
  history.arrive('own', 4);
  history.arrive('own', 2);
  history.arrive('own', 12);
  history.arrive();
  const instance = instanceOf(history);

  test('the map shows sockets, nodes, cores, GPUs and holders', () => {
    const [map, legend] = cpuMaps([instance], PLAIN);
    expect(map.split('\n')).toEqual([
      'CPUs of i-1',
      'socket 0',
      '  node 0: 4 cores, CPUs 0-3,8-11',
      '    #AAB',
      'socket 1',
      '  node 1: 4 cores, CPUs 4-7,12-15',
      '    ..._',
      '    1 GPU: 0000:90:00.0',
    ]);
    expect(legend).toMatch(/^A +main of task c0 +own +0 +1-2,9-10$/m);
    expect(legend).toMatch(/^\. +main of task c2 +own +any +shared$/m);
    expect(legend).toMatch(/^\. +shared by 2 containers .* 4-6,12-14$/m);
    expect(legend).toMatch(/^# +the system .* 0,8\n_ +isolated and idle/m);
  });

  test('plain status gives the reason for what is unmet', () => {
    expect(statusText({ cluster: 'batch', capacities: ['gpu'], instances: [instance], now: NOW }, PLAIN)).toContain(
      'main of task c2 (CPU class own): it runs on the shared CPUs: it needs 12 CPUs, and 8 are free',
    );
  });
});

test('a job whose cores had to be lent is told so', () => {
  const history = new History(topologyOf(server()), { classes: [{ name: 'own' }] });
  history.arrive('own', 16);
  expect(instanceOf(history).node.cpus.holders[0].unmet).toBeUndefined();
  history.arrive();
  expect(instanceOf(history).node.cpus.holders[0].unmet).toEqual([
    expect.stringContaining('other containers run on its CPUs'),
  ]);
});

test('a node without the feature says so', () => {
  expect(cpuMaps([{ instanceId: 'i-1', node: statusReply().status } as never], PLAIN)).toEqual([
    expect.stringContaining('not managed'),
  ]);
});

test('768 CPUs with ids that form no ranges, and 200 containers, fit a reply that still shows what is unmet', () => {
  const nodes = range(4).map((node) => [`${NODE}/node${node}/cpulist`, String(range(192).map((n) => n * 4 + node))]);
  const topology = topologyOf({ [`${CPU}/online`]: '0-767', ...Object.fromEntries(nodes) });
  const history = new History(topology, { classes: [{ name: 'a-class-with-a-long-name' }] });
  for (const n of range(200))
    history.arrive('a-class-with-a-long-name', n === 199 ? 700 : 2, { task: String(n).padStart(32, '0') });

  const instance = instanceOf(history);
  const { holders, omittedHolders } = instance.node.cpus;
  expect(JSON.stringify(instance.node.cpus).length).toBeLessThanOrEqual(MAX_REPLY_BYTES);
  expect(holders.length + omittedHolders).toBe(200);
  expect(holders[0]).toMatchObject({ dedicated: false });
  const [map, legend] = cpuMaps([instance], PLAIN);
  expect(
    map
      .match(/^ {4}.*/gm)
      .join('')
      .replace(/[ .]/g, ''),
  ).toHaveLength(398);
  expect(legend).toContain(`${omittedHolders} more`);
});
