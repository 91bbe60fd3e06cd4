import { Size, Token } from 'aws-cdk-lib/core';
import { only, resources, specOf, types, warningsOf, withCapacity } from '../fixtures';

const GiB = Size.gibibytes;
const definitionOf = (stack, family) =>
  resources(stack, 'AWS::ECS::TaskDefinition').find(({ Family }) => Family === specOf(stack).placeholder[family]);

test('memory that the ECS setting can hold needs no daemon', () => {
  const { stack } = withCapacity({
    reservations: { a: { memory: Size.mebibytes(65_000) }, b: { memory: Size.mebibytes(535) } },
  });
  expect(specOf(stack).reservations).toEqual([
    { name: 'a', memory: 65_000, cpu: 0 },
    { name: 'b', memory: 535, cpu: 0 },
  ]);
  expect(resources(stack, 'AWS::ECS::Service')).toEqual([]);
  expect(definitionOf(stack, 'standingFamily')).toBeUndefined();
});

test.each([
  ['CPU', { a: { cpu: 512 }, b: { cpu: 1024, memory: GiB(2) } }, 6, 1536],
  ['memory beyond the setting', { a: { memory: GiB(100) } }, 102_400 - 65_535, undefined],
])('%s is held by a daemon that exists before the group', (_, reservations, memory, cpu) => {
  const { stack } = withCapacity({ reservations });
  const definition = definitionOf(stack, 'standingFamily');
  const [{ MemoryReservation, Cpu }] = definition.ContainerDefinitions;
  expect([MemoryReservation, Cpu]).toEqual([memory, cpu]);

  const [service, served] = resources(stack, 'AWS::ECS::Service');
  expect([service, served].map((each) => each.AvailabilityZoneRebalancing)).toEqual(['DISABLED', 'DISABLED']);
  expect(service).toMatchObject({
    SchedulingStrategy: 'DAEMON',
    TaskDefinition: definition.id,
    dependsOn: ['GpuAgentUpdatesAssociation'],
  });
  expect(service.PlacementConstraints.map(({ Expression }) => Expression)).toEqual([
    'attribute:hpc.capacity == gpu',
    `attribute:hpc.standing == memory-${memory}_cpu-${cpu ?? 0}`,
  ]);
  expect(only(stack, 'AWS::AutoScaling::AutoScalingGroup').dependsOn).toEqual(
    expect.arrayContaining([service.id, served.id]),
  );
});

test('a live placeholder has nothing that would mask an override, and nothing worth taking', () => {
  const { stack } = withCapacity({ placeholderImage: 'registry.example.com/pause:1' });
  const { id, dependsOn, Family, ...definition } = definitionOf(stack, 'liveFamily');
  expect(definition).toEqual({
    NetworkMode: 'none',
    RequiresCompatibilities: ['EC2'],
    ContainerDefinitions: [
      {
        Name: 'placeholder',
        Image: 'registry.example.com/pause:1',
        Essential: true,
        MemoryReservation: 6,
        User: '65534:65534',
        ReadonlyRootFilesystem: true,
        LinuxParameters: { Capabilities: { Drop: ['ALL'] } },
        VersionConsistency: 'disabled',
        StopTimeout: 2,
      },
    ],
  });
  expect(specOf(stack).placeholder.image).toBe('registry.example.com/pause:1');
});

test('the most reservations, with the longest names, fit in user data', () => {
  const reservations = Object.fromEntries(
    Array.from({ length: 32 }, (_, index) => [String(index).padEnd(40, 'x'), { memory: GiB(1), cpu: 256 }]),
  );
  expect(specOf(withCapacity({ reservations, capacityName: 'c'.repeat(40) }).stack).reservations).toHaveLength(32);
});

describe('against the smallest type', () => {
  const reserving = (reservations) =>
    withCapacity({ instanceTypes: types('g6e.4xlarge', 'g4dn.xlarge'), reservations });

  test('what surely fits is silent', () => {
    expect(warningsOf(reserving({ a: { memory: GiB(14), cpu: 4095 } }).stack)).toEqual([]);
  });

  test('warns of what the kernel may not leave', () => {
    expect(warningsOf(reserving({ a: { memory: GiB(15.5) } }).stack)).toEqual([
      expect.stringMatching(/15.5 GiB.*g4dn.xlarge has 16 GiB.*cdk-ecs-hpc:reservationsMayNotFit/),
    ]);
  });

  test('fails with the arithmetic', () => {
    expect(() => reserving({ a: { memory: GiB(10) }, b: { memory: GiB(6) }, c: { cpu: 128 } })).toThrow(
      'reservations take 16 GiB (a 10 GiB + b 6 GiB), but g4dn.xlarge has 16 GiB, of which the kernel leaves at most 16,138 MiB; reserve 14,863 MiB or less',
    );
    expect(() => reserving({ a: { cpu: 3072 }, b: { cpu: 1024 } })).toThrow(
      'reservations take 4 vCPU (a 3 vCPU + b 1 vCPU), but g4dn.xlarge has 4 vCPU',
    );
  });
});

test.each([
  [{ a: {} }, 'reservations.a has no size'],
  [{ a: { memory: GiB(0) } }, 'reservations.a.memory is 0 MiB; give 6 MiB or more'],
  [{ a: { memory: GiB(0.1) } }, 'write Size.mebibytes(103)'],
  [{ a: { memory: GiB(Token.asNumber({ Ref: 'Size' })) } }, 'reservations.a.memory is a token'],
  [{ a: { cpu: Token.asNumber({ Ref: 'Size' }) } }, 'reservations.a.cpu is a token'],
  [{ a: { cpu: 0 } }, 'reservations.a.cpu is 0'],
  [{ a: { cpu: -512 } }, 'reservations.a.cpu is -512'],
  [{ a: { cpu: 512.5 } }, 'reservations.a.cpu is 512.5; give a whole number'],
  [{ a: { cpu: Number.NaN } }, 'reservations.a.cpu is NaN'],
  [{ a: { cpu: 2 } }, 'for 2 vCPU write 2048'],
  [{ '$(id)': { cpu: 512 } }, 'reservation name "$(id)" is not allowed'],
  [Object.fromEntries(Array.from({ length: 33 }, (_, i) => [i, { cpu: 128 }])), 'has 33 entries, and the limit is 32'],
])('fails on a bad reservation (%#)', (reservations, message) => {
  expect(() => withCapacity({ reservations })).toThrow(message);
});
