import { awsError, id } from '../../fixtures';
import { lack, many, ScriptedStack } from '../../scripted-stack';

// The spinner is an ES module, which jest cannot load on Node 20.
jest.mock('ora', () => () => undefined);

async function findings(stack: ScriptedStack, wanted: string) {
  return (await stack.run('doctor')).checks.filter(({ check }) => check === wanted);
}

const saying = (verdict: string, words: string, ...numbers: number[]) => ({
  verdict,
  message: expect.stringContaining(words),
  ...(numbers.length > 0 && { instanceIds: numbers.map(id) }),
});

test('names each node that is not current, with the reason', async () => {
  const stack = new ScriptedStack([
    { launchVersion: '1' },
    { lacks: [lack('failed', 'pool')] },
    { lacks: [lack('fixed', 'image')] },
    { revision: undefined, build: 'old' },
  ]);
  expect(await findings(stack, 'convergence')).toMatchObject([
    saying('failed', 'converging: lacks pool', 2),
    saying('warning', 'outdated: lacks image', 3),
    saying('warning', 'ecs-hpc apply --capacity gpu', 4),
  ]);
  expect(await findings(stack, 'membership')).toMatchObject([{ verdict: 'ok' }]);
});

test('judges the nodes that it does not ask by their attributes', async () => {
  const odd = { tasks: 9, revision: 'r1', attributes: { 'hpc.pools': ':weights@v1:' } };
  const stack = new ScriptedStack([...many(50, { attributes: { 'hpc.pools': ':weights@v2:' } }), odd]);
  expect(await findings(stack, 'convergence')).toMatchObject([saying('warning', 'has not reached it', 51)]);
  expect(await findings(stack, 'differences')).toMatchObject([saying('warning', 'v1 on', 51)]);
  expect(stack.sent('status').flat()).not.toContain(id(51));
});

describe('the association', () => {
  const described = (Overview) => () => ({ AssociationDescription: { Overview } });
  const throwing = (name) => () => Promise.reject(awsError(name));

  test.each([
    ['ok', 'has succeeded', described({ Status: 'Success' })],
    ['failed', 'failed on 2 nodes', described({ Status: 'Failed', AssociationStatusAggregatedCount: { Failed: 2 } })],
    ['unknown', 'is Pending', described({ Status: 'Pending' })],
    ['failed', 'is gone', throwing('AssociationDoesNotExist')],
    ['unknown', 'ssm:DescribeAssociation was denied', throwing('AccessDeniedException')],
  ])('is %s when it %s', async (verdict, words, DescribeAssociation) => {
    const stack = new ScriptedStack([{}]);
    Object.assign(stack.cluster.api, { DescribeAssociation });
    expect(await findings(stack, 'association')).toMatchObject([saying(verdict, words)]);
  });

  test('is not believed against a node that it has missed', async () => {
    const stack = new ScriptedStack([{}, { revision: 'r1' }]);
    expect(await findings(stack, 'association')).toMatchObject([saying('warning', 'does not reach it', 2)]);
  });

  test.each([
    [{ association: undefined }, saying('ok', 'updateRunningInstances')],
    [{ association: undefined, revision: undefined }, saying('warning', 'deploy the stack with this version')],
  ])('is not asked for where the record has none', async (record, finding) => {
    const stack = new ScriptedStack([{}]);
    Object.assign(stack.cluster.record, record);
    Object.assign(stack.cluster.api, { DescribeAssociation: throwing('Unexpected') });
    expect(await findings(stack, 'association')).toMatchObject([finding]);
  });
});

test("warns of a group that may outgrow Systems Manager's quota", async () => {
  const stack = new ScriptedStack([{}]);
  expect(await findings(stack, 'fleet-size')).toEqual([]);
  stack.group.MaxSize = 2401;
  expect(await findings(stack, 'fleet-size')).toMatchObject([saying('warning', '2400 managed nodes')]);
});

test('names the nodes that wait for room in the budget', async () => {
  const stack = new ScriptedStack(['yes', 'waiting', 'no'].map((mark) => ({ attributes: { 'hpc.leaving': mark } })));
  expect(await findings(stack, 'leaving')).toMatchObject([saying('warning', 'with 1 of 3 out', 2)]);
});

test('checks that a node with only placeholders is protected from scale-in', async () => {
  const status = { keptBusy: true };
  const busy = { status, tasks: 1, isProtected: false };
  expect(await findings(new ScriptedStack([{ status }, busy]), 'protection')).toMatchObject([{ verdict: 'ok' }]);
  expect(await findings(new ScriptedStack([{ status, isProtected: false }]), 'protection')).toMatchObject([
    saying('warning', 'not protected', 1),
  ]);
});

test("warns where the user's attributes leave no room for the optional ones", async () => {
  const attributes = Object.fromEntries(many(5).map((_, index) => [`theirs-${index}`, '']));
  expect(await findings(new ScriptedStack([{ attributes }]), 'attribute-room')).toMatchObject([
    saying('warning', 'hpc.leaving and hpc.stack', 1),
  ]);
});
