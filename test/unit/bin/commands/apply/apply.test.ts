import { id } from '../../fixtures';
import { lack, MINUTE, many, ScriptedStack } from '../../scripted-stack';

// The spinner is an ES module, which jest cannot load on Node 20.
jest.mock('ora', () => () => undefined);

const BEHIND = { revision: 'r1' };
const sizes = (stack) => stack.sent('apply').map(({ length }) => length);
const reached = (stack) => stack.sent('apply').flat();

/** Each node loads for ten minutes, and then lacks `after`. */
function loading(size: number, after = []) {
  const stack = new ScriptedStack(many(size, BEHIND));
  stack.onApply = (node) => {
    node.lacks = [lack('working')];
    stack.clock.after(10 * MINUTE, () => (node.lacks = after));
    return undefined;
  };
  return stack;
}

test('brings old specs and old agents up to date, one node first', async () => {
  const stack = new ScriptedStack([{}, { revision: undefined, build: 'old' }, ...many(3, BEHIND)]);
  const { exit, message, instances } = await stack.run('apply');
  expect(stack.sent('apply')).toEqual([[id(2)], [id(3), id(4), id(5)], [id(1)]]);
  expect({ exit, message }).toEqual({ exit: 0, message: '5 instances: 5 done. Against the stack: 5 current.' });
  expect(instances[1]).toMatchObject({ message: 'current', stack: { state: 'current', reasons: [] } });
});

test('a build that one node refuses reaches no other', async () => {
  const stack = new ScriptedStack(many(20, BEHIND));
  stack.onApply = () => ({ outcome: 'refused', message: 'rolled back' });
  const { exit, instances } = await stack.run('apply');
  expect([exit, reached(stack)]).toEqual([1, [id(1)]]);
  expect(instances.slice(0, 2)).toMatchObject([
    { outcome: 'refused', message: 'rolled back' },
    { outcome: 'skipped', code: 'not-sent', message: expect.stringContaining(`stopped at ${id(1)}`) },
  ]);
});

test('a spec that fails only after ten minutes reaches no other, even without --wait, or when run again', async () => {
  const stack = loading(20, [lack('failed', 'pool')]);
  const { exit, instances } = await stack.run('apply');
  expect(exit).toBe(1);
  expect(instances[0]).toMatchObject({ outcome: 'refused', message: expect.stringContaining('lacks pool') });
  await stack.run('apply');
  expect(reached(stack)).toEqual([id(1), id(1)]);
});

test('--max-errors lets it go past a node', async () => {
  const stack = new ScriptedStack(many(4, BEHIND));
  stack.onApply = (node) => (node.id === id(1) ? { outcome: 'refused', message: 'no' } : undefined);
  expect(await stack.run('apply --max-errors 1')).toMatchObject({
    message: expect.stringContaining('3 done, 1 refused'),
  });
});

test('only the first two waves are waited for', async () => {
  const { exit, minutes, message } = await loading(70).run('apply');
  expect(exit).toBe(3);
  expect(message).toContain('11 current, 59 converging');
  expect(minutes).toBeLessThan(30);
});

test('--wait stays until none is converging', async () => {
  const stack = loading(13);
  expect(await stack.run('apply --wait')).toMatchObject({ exit: 0, message: expect.stringContaining('13 current') });
  expect(reached(stack)).toHaveLength(13);
});

test.each([
  ['failed', 1, 'refused', 'converging: lacks failed-thing'],
  ['fixed', 0, 'done', 'outdated: lacks fixed-thing; `ecs-hpc retire --outdated` replaces it'],
  ['blocked', 3, 'waiting', 'converging: lacks blocked-thing'],
] as const)('--wait on a node that ends with a %s lack exits with %d', async (kind, exit, outcome, message) => {
  expect(await loading(1, [lack(kind)]).run('apply --wait')).toMatchObject({ exit, instances: [{ outcome, message }] });
});

test('a first node that waits for room holds nobody up, and one that never ends its work does', async () => {
  const blocked = loading(2, [lack('blocked')]);
  await blocked.run('apply');
  expect(sizes(blocked)).toEqual([1, 1]);

  const stuck = loading(2, [lack('working')]);
  const { exit, code, minutes } = await stuck.run('apply --within 20m');
  expect([exit, code, sizes(stuck), Math.floor(minutes)]).toEqual([1, 'timed-out', [1], 20]);
});

test("a node that has taken another spec than the record's is not called current", async () => {
  const stack = new ScriptedStack([BEHIND]);
  stack.onApply = (node) => {
    node.revision = 'r3';
    return undefined;
  };
  expect(await stack.run('apply')).toMatchObject({ exit: 1, instances: [{ code: 'stack-changed' }] });
});

test('a dry run asks every node once, and changes none', async () => {
  const stack = new ScriptedStack(many(3, BEHIND));
  expect(await stack.run('apply --dry-run --wait')).toMatchObject({ exit: 0, dryRun: true });
  expect([sizes(stack), stack.nodes.get(id(1)).revision]).toEqual([[3], 'r1']);
});

test('a stack without the document says so for every node, and an empty capacity is no error', async () => {
  const stack = new ScriptedStack(many(2));
  delete stack.cluster.record.documents.apply;
  const missing = { code: 'no-document', message: expect.stringContaining('the stack is older') };
  expect(await stack.run('apply')).toMatchObject({ exit: 1, instances: [missing, missing] });
  expect(stack.cluster.commands).toEqual([]);
  expect((await new ScriptedStack([]).run('apply')).exit).toBe(0);
});
