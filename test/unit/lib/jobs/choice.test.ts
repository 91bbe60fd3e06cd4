import * as ecs from 'aws-cdk-lib/aws-ecs';
import { Size } from 'aws-cdk-lib/core';
import { HpcCapacity, Pool } from '../../../../lib';
import { clusterStack, resources, specOf, warningsOf, withCapacity } from '../fixtures';
import { addJob, capacityOf, constraintsOf, gib, recordOf, taskOf } from './fixtures';

const importOf = ({ stack, cluster }, name, attrs = {}) =>
  HpcCapacity.fromHpcCapacityAttributes(stack, name, {
    cluster,
    capacityName: name,
    capacityProviderName: name,
    ...attrs,
  });

describe('the choice of capacity', () => {
  const base = clusterStack();
  const far = importOf(base, 'far');
  const [gpu, compute, memory, pooled] = [
    capacityOf(base, 'Gpu', 'g5.12xlarge'),
    capacityOf(base, 'Compute', 'c7i.8xlarge'),
    capacityOf(base, 'Memory', 'r7i.8xlarge'),
    capacityOf(base, 'Pooled', 'r7i.8xlarge'),
  ];
  const all = [far, gpu, compute, pooled, memory];
  const cases = {
    lean: [{ memory: gib(1.5) }, 'compute'],
    hungry: [{ memory: gib(7) }, 'memory'],
    balanced: [{ memory: gib(3.5) }, expect.not.stringMatching(/gpu|far/)],
    cuda: [{ gpuCount: 1 }, 'gpu'],
    huge: [{ memory: gib(900) }, 'far'],
    pinned: [{ cpu: 2048, memory: gib(7), cpuClass: compute.addCpuClass('own') }, 'compute'],
    mounting: [
      { pools: [{ pool: pooled.addPool('small', { size: Size.mebibytes(6) }), containerPath: '/p' }] },
      'pooled',
    ],
    importing: [
      { pools: [{ pool: Pool.fromPoolAttributes(base.stack, 'Late', { poolName: 'late' }), containerPath: '/p' }] },
      'pooled',
    ],
  };
  for (const [name, [props]] of Object.entries(cases)) addJob(base.stack, all, props, `${name}-job`);
  // Until now "pooled" was as good as "memory", and came first.
  pooled.addPool('late', { size: gib(100) });

  test.each(Object.entries(cases))('%s', (name, [, capacity]) => {
    expect(recordOf(base.stack, `${name}-job`).capacity).toEqual(capacity);
  });

  test('an imported capacity is taken on trust', () => {
    expect(recordOf(base.stack, 'huge-job')).not.toHaveProperty('maxMemoryMiB');
    expect(warningsOf(base.stack)).toEqual([]);
  });
});

describe('fit', () => {
  function jobOn(type, jobProps, capacityProps = {}) {
    const base = clusterStack();
    const capacity = capacityOf(base, 'Gpu', type, capacityProps);
    return { ...base, capacity, job: addJob(base.stack, [capacity], jobProps) };
  }
  const reservations = { os: { memory: gib(2), cpu: 512 } };

  test.each([
    [
      'g4dn.xlarge',
      { memory: gib(16) },
      {},
      'needs 16 GiB of memory, and g4dn.xlarge has 16 GiB - at least 246 MiB (the kernel) = at most 16,138 MiB, of which 14,863 MiB is certain',
    ],
    [
      'g4dn.xlarge',
      { cpu: 4096 },
      { reservations },
      'needs 4 vCPU, and g4dn.xlarge has 4 vCPU - 0.5 vCPU (os) = 3.5 vCPU',
    ],
    [
      'g4ad.xlarge',
      { gpuCount: 1 },
      { machineImage: ecs.EcsOptimizedImage.amazonLinux2023() },
      'has no GPU that ECS can hand out',
    ],
    ['m7i.4xlarge m7i.large', { memory: gib(20) }, {}, /m7i.large has 8 GiB.*every type can hold/],
    ['m7i.large', {}, { partition: 'nightly' }, "serves only profiles with partition: 'nightly'"],
    ['m7i.large', { partition: 'nightly' }, {}, 'sets neither partition nor lendToPartitions'],
  ])('a job that could never start on %s fails: %#', (type, jobProps, capacityProps, message) => {
    expect(() => jobOn(type, jobProps, capacityProps).app.synth()).toThrow(message);
  });

  test('a pool and a container that are added later count', () => {
    const { app, capacity, job } = jobOn('g4dn.xlarge', { memory: gib(8) }, { reservations });
    capacity.addPool('weights', { size: gib(5) });
    job.taskDefinition.addContainer('Sidecar', {
      image: ecs.ContainerImage.fromRegistry('side'),
      memoryLimitMiB: 1024,
    });
    expect(() => app.synth()).toThrow(/needs 9 GiB.* - 2 GiB \(os\) - 5 GiB \(pool:weights\) = at most 8,970 MiB/);
  });

  test('a job that depends on the kernel gets a warning, and a ceiling does not count', () => {
    expect(warningsOf(jobOn('g4dn.xlarge', { memory: gib(15) }).stack)).toEqual([
      expect.stringMatching(/perhaps only 14,863 MiB.*jobMayNotFit/),
    ]);
    expect(warningsOf(jobOn('g4dn.xlarge', { memory: Size.mebibytes(14_863), memoryLimit: gib(16) }).stack)).toEqual(
      [],
    );
  });
});

describe('partitions', () => {
  test('a dedicated capacity goes before a better-fitting one that would have to be borrowed', () => {
    const base = clusterStack();
    const lending = capacityOf(base, 'Lending', 'm7i.large', { lendToPartitions: true });
    const dedicated = capacityOf(base, 'Dedicated', 'r7i.4xlarge', { partition: 'nightly' });
    addJob(base.stack, [lending, dedicated], { partition: 'nightly' });
    expect(recordOf(base.stack).capacity).toBe('dedicated');
  });

  const documentsOf = (stack) =>
    resources(stack, 'AWS::SSM::Document').filter(({ Name }) => Name.includes('partition'));

  test('a capacity that does not opt in has no trace of them', () => {
    const { stack, capacity } = withCapacity();
    addJob(stack, [capacity]);
    expect([specOf(stack).partition, constraintsOf(stack), documentsOf(stack)]).toEqual([undefined, undefined, []]);
  });

  test('a dedicated capacity starts from zero, is tagged, and needs no constraint', () => {
    const { stack, capacity } = withCapacity({ partition: 'nightly' });
    addJob(stack, [capacity], { partition: 'nightly' });
    const tag = { Key: 'hpc.partition', Value: 'nightly' };
    const [group] = resources(stack, 'AWS::AutoScaling::AutoScalingGroup');
    expect(group.MinSize).toBe('0');
    expect(group.Tags).toContainEqual({ ...tag, PropagateAtLaunch: true });
    const [{ LaunchTemplateData }] = resources(stack, 'AWS::EC2::LaunchTemplate');
    expect(LaunchTemplateData.TagSpecifications).toContainEqual({
      ResourceType: 'volume',
      Tags: expect.arrayContaining([tag]),
    });
    expect(taskOf(stack).Tags).toEqual([{ Key: 'hpc.job', Value: 'score' }, tag]);
    expect([constraintsOf(stack), documentsOf(stack)]).toEqual([undefined, []]);
  });

  test('a lending capacity binds its profiles, imported or not, and never its standing daemon', () => {
    const base = withCapacity({ lendToPartitions: true, reservations: { os: { cpu: 512 } } });
    addJob(base.stack, [base.capacity], { partition: 'nightly' });
    addJob(base.stack, [importOf(base, 'far', { lendToPartitions: true })], {}, 'Web');
    expect(constraintsOf(base.stack)).toEqual(['attribute:hpc.partition == nightly']);
    expect(constraintsOf(base.stack, 'web')).toEqual([expect.stringContaining('== shared')]);
    expect(documentsOf(base.stack)).toHaveLength(2);
    expect(JSON.stringify(resources(base.stack, 'AWS::ECS::Service')[0].PlacementConstraints)).not.toContain(
      'partition',
    );
  });

  test('hpc.partition counts towards the ten attributes', () => {
    const base = clusterStack();
    const { autoScalingGroup } = capacityOf(base, 'Cpu', 'm7i.large', { lendToPartitions: true });
    const own = Object.fromEntries([...'abcdef'].map((name) => [name, '1']));
    autoScalingGroup.addUserData(`echo 'ECS_INSTANCE_ATTRIBUTES=${JSON.stringify(own)}' >> /etc/ecs/ecs.config`);
    expect(() => base.app.synth()).toThrow(/hpc.partition\), but ECS allows 10; remove 1/);
  });

  test.each([
    [{ minCapacity: 1 }, 'minCapacity is 1, which keeps idle instances'],
    [{ targetCapacityPercent: 80 }, 'targetCapacityPercent is 80, which keeps idle instances'],
    [{ lendToPartitions: true }, 'cannot be combined with partition'],
  ])('a dedicated capacity refuses %j', (props, message) => {
    expect(() => withCapacity({ partition: 'nightly', ...props })).toThrow(message);
  });
});
