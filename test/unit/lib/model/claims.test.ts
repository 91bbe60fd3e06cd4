import { claimName, nameOwnedBy, parseClaimName } from '../../../../lib/model/claims';
import { checkName } from '../../../../lib/model/names';
import { reservationOfGroup, taskGroupOf } from '../../../../lib/model/placeholders';

test.each([
  ['cache', { name: 'cache' }, 'ecs-hpc.cache'],
  ['pool.genome', { name: 'pool.genome' }, 'ecs-hpc.pool.genome'],
  ['pool:genome.v2', { owner: 'pool', name: 'genome.v2' }, 'ecs-hpc-pool.genome.v2'],
  ['later:thing', { owner: 'later', name: 'thing' }, 'ecs-hpc-later.thing'],
])('the claim %s is read back from its name and from its task group', (text, id, group) => {
  expect(claimName(id)).toBe(text);
  expect(parseClaimName(text)).toEqual(id);
  expect(taskGroupOf(text)).toBe(group);
  expect(reservationOfGroup(group)).toBe(text);
});

test.each(['', ':cache', 'pool:', 'Pool:genome', 'pool:a:b', 'pool:-a', 'a b', 'a\n', `pool:${'a'.repeat(41)}`])(
  '%j names no claim',
  (text) => expect(parseClaimName(text)).toBeUndefined(),
);

test('an owner knows only its own claims', () => {
  const names = ['pool:genome', 'partition:genome', 'genome', 'pool'].map((text) => nameOwnedBy('pool', text));
  expect(names).toEqual(['genome', undefined, undefined, undefined]);
});

test("an operator cannot type the name of a feature's claim", () => {
  expect(() => checkName('reservation name', claimName({ owner: 'pool', name: 'genome' }))).toThrow('is not allowed');
});
