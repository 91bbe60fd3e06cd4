import { GIB, MINUTE } from '../simulated-node';
import { Fleet } from './fleet';

const withImage = (image: string) => ({ stack: { revision: image, launch: { image } } });
const fleetOf = (size: number) => new Fleet({ size, min: size, spec: withImage('old'), staleReadsMs: MINUTE });
const waitsFor = (node) => node.agent.status().leaving?.message;
const lack = (kind: string, more = {}) => ({ code: 'some', kind, message: 'something', ...more });

test('idle outdated nodes are replaced within the budget, and a busy one stays until it is idle', async () => {
  const fleet = fleetOf(4);
  const [busy] = fleet.nodes;
  const job = fleet.startJob(busy);
  fleet.bootMs = 3 * MINUTE;
  fleet.afterPass = () => expect(fleet.out).toBeLessThan(2);
  fleet.deploy(withImage('new'));
  await fleet.run(29 * MINUTE, MINUTE);
  expect([fleet.out, waitsFor(fleet.nodes[1])]).toEqual([0, expect.stringContaining('may yet be rolled back')]);

  await fleet.runUntil(() => fleet.terminated.length === 3);
  expect([busy.instance.status, waitsFor(busy)]).toEqual(['ACTIVE', expect.stringContaining('once it has no task')]);
  fleet.ecs.containerExited(job);
  await fleet.runUntil(() => fleet.terminated.length === 4);
  await fleet.run(60 * MINUTE, MINUTE);
  expect(fleet.nodes.map(({ agent }) => agent.convergence.state)).toEqual(Array(4).fill('current'));
  expect([fleet.launched.length, fleet.killed]).toEqual([8, []]);
});

test('a deploy that is rolled back costs no node', async () => {
  const fleet = fleetOf(2);
  fleet.deploy(withImage('new'));
  await fleet.run(25 * MINUTE, MINUTE);
  fleet.deploy(withImage('old'));
  await fleet.run(60 * MINUTE, MINUTE);
  expect(fleet.terminated).toEqual([]);
});

test('a node is not replaced by one that would be the same', async () => {
  const fleet = fleetOf(1);
  fleet.deploy(withImage('new'), { reachesTemplate: false });
  await fleet.run(60 * MINUTE, 30_000);
  expect([fleet.terminated, waitsFor(fleet.nodes[0])]).toEqual([[], expect.stringContaining('the same instance')]);
});

test('a persisted change needs no new launch template', async () => {
  const fleet = fleetOf(1);
  fleet.nodes[0].part.lacks = [lack('fixed', { persisted: true })];
  await fleet.run(45 * MINUTE, 30_000);
  expect(fleet.terminated).toEqual(['i-1']);
});

test('an outdated node on standby stays', async () => {
  const fleet = fleetOf(1);
  const [node] = fleet.nodes;
  fleet.deploy(withImage('new'));
  Object.assign(fleet.scaling.member(node.id), { state: 'Standby' });
  await fleet.run(60 * MINUTE, MINUTE);
  expect([node.instance.status, waitsFor(node)]).toEqual(['ACTIVE', expect.stringContaining('on standby')]);
});

test.each([
  ['would fail', ({ part }) => Object.assign(part, { lacks: [lack('failed')] })],
  ['was made on this node', (node) => node.submit({ verb: 'reserve', name: 'own', memory: GIB, cpu: 0 })],
])('an outdated node stays for what %s', async (why, keep) => {
  const fleet = fleetOf(1);
  fleet.deploy(withImage('new'));
  keep(fleet.nodes[0]);
  await fleet.run(60 * MINUTE, MINUTE);
  expect([fleet.terminated, waitsFor(fleet.nodes[0])]).toEqual([[], expect.stringContaining(why)]);
});
