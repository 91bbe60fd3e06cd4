import { EcsApi } from '../../../../../agent/core/node/ecs';
import { placeholderKind, reservationOfGroup, taskGroupOf } from '../../../../../lib/model/placeholders';
import { fixedAttributes } from '../../../../../lib/model/spec';
import { resources, specOf, withCapacity } from '../../../lib/fixtures';
import { specWith } from '../../spec';

const OWN_IMAGE = 'registry.example.com/pause:1';

test.each([
  ['cache', 'ecs-hpc.cache'],
  ['pool.genome', 'ecs-hpc.pool.genome'],
  ['pool:genome', 'ecs-hpc-pool.genome'],
  ['partition:team.a', 'ecs-hpc-partition.team.a'],
])('the reservation %s has the group %s, and is known by its released group too', (name, group) => {
  expect(taskGroupOf(name)).toBe(group);
  expect([group, `ecs-hpc:${name}`].map(reservationOfGroup)).toEqual([name, name]);
});

test.each(['', 'family:live', 'ecs-hpc.', 'ecs-hpc.a b', 'ecs-hpc-Other1.a', 'ecs-hpc:Other1:a'])(
  'the group "%s" names no reservation',
  (group) => expect(reservationOfGroup(group)).toBeUndefined(),
);

test("a family is a placeholder's only by its whole name", () => {
  const kinds = ['live', 'live-served', 'standing', 'live-2', ''].map((it) =>
    placeholderKind(specWith({}).placeholder, it),
  );
  expect(kinds).toEqual(['live', 'live', 'standing', undefined, undefined]);
});

describe('a start', () => {
  function setUp(failure?: object, spec = specWith({})) {
    const world = { failure, time: 0, asked: [] };
    const send = async ({ input }) => {
      world.asked.push(input.taskDefinition);
      if (world.failure && input.taskDefinition === 'live-served') throw Object.assign(new Error(), world.failure);
      return { tasks: [{ taskArn: input.taskDefinition }] };
    };
    const api = new EcsApi({ send } as never, spec, () => world.time);
    return { world, start: () => api.startPlaceholder('node', { name: 'cache', resource: 'memory', size: 100 }) };
  }

  test('uses the served image on a node whose spec predates it', async () => {
    expect(await setUp().start()).toBe('live-served');
  });

  test("uses the user's own image where there is one", async () => {
    const placeholder = { ...specWith({}).placeholder, image: OWN_IMAGE };
    expect(await setUp(undefined, specWith({ placeholder })).start()).toBe('live');
  });

  test.each([
    { name: 'AccessDeniedException', message: 'not authorized to perform: ecs:StartTask' },
    { name: 'ClientException', message: 'TaskDefinition not found.' },
    { name: 'InvalidParameterException', message: 'TaskDefinition is inactive' },
  ])('falls back for ten minutes under a stack that answers $name', async (failure) => {
    const { world, start } = setUp(failure);
    expect([await start(), await start()]).toEqual(['live', 'live']);
    expect(world.asked).toEqual(['live-served', 'live', 'live']);
    Object.assign(world, { failure: undefined, time: 10 * 60_000 });
    expect(await start()).toBe('live-served');
  });

  test('that may have been carried out is not made again', async () => {
    const { world, start } = setUp({ name: 'TimeoutError', message: 'socket hang up' });
    await expect(start()).rejects.toThrow('socket hang up');
    expect(world.asked).toEqual(['live-served']);
  });
});

describe('the stack', () => {
  const reservations = { os: { cpu: 512 } };

  /** The family and image of each daemon that ECS would place on a node of this spec. */
  function daemonsOn(stack, spec) {
    const has = Object.entries(fixedAttributes(spec)).map(([name, value]) => `attribute:${name} == ${value}`);
    const definitions = resources(stack, 'AWS::ECS::TaskDefinition');
    return resources(stack, 'AWS::ECS::Service')
      .filter(({ PlacementConstraints }) => PlacementConstraints.every(({ Expression }) => has.includes(Expression)))
      .map(({ TaskDefinition }) => definitions.find(({ id }) => id === TaskDefinition))
      .map(({ Family, ContainerDefinitions }) => [Family, ContainerDefinitions[0].Image]);
  }

  test('gives every node one standing placeholder, from an image that it has, in the family that it knows', () => {
    const { stack } = withCapacity({ reservations });
    const spec = specOf(stack);
    const { served, ...released } = spec.placeholder;
    const family = released.standingFamily;
    expect(daemonsOn(stack, spec)).toEqual([[family, '127.0.0.1:291/ecs-hpc-placeholder:1']]);
    expect(daemonsOn(stack, { ...spec, placeholder: released })).toEqual([[family, 'localhost/ecs-hpc-placeholder:1']]);

    const withOwnImage = withCapacity({ reservations, placeholderImage: OWN_IMAGE }).stack;
    expect(daemonsOn(withOwnImage, spec)).toEqual([[family, OWN_IMAGE]]);
    expect(daemonsOn(withOwnImage, specOf(withOwnImage))).toEqual([[family, OWN_IMAGE]]);
  });

  test('keeps the live family of released nodes on the image that they have', () => {
    const { stack } = withCapacity({});
    const { liveFamily } = specOf(stack).placeholder;
    const images = resources(stack, 'AWS::ECS::TaskDefinition').map((it) => [
      it.Family,
      it.ContainerDefinitions[0].Image,
    ]);
    expect(images).toEqual([
      [liveFamily, 'localhost/ecs-hpc-placeholder:1'],
      [`${liveFamily}-served`, '127.0.0.1:291/ecs-hpc-placeholder:1'],
    ]);
  });
});
