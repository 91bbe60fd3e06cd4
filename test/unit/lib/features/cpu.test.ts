import * as ecs from 'aws-cdk-lib/aws-ecs';
import { CfnParameter, Lazy, Stack } from 'aws-cdk-lib/core';
import { CpuSpecSchema } from '../../../../agent/features/cpu/spec';
import { CpuClass, CpuCoreType, CpuDevice, Pool, SystemCpus } from '../../../../lib';
import {
  addAgent,
  clusterStack,
  only,
  ownGroup,
  resources,
  specOf,
  types,
  warningsOf,
  withCapacity,
} from '../fixtures';

function containerIn(stack, props = {}, id = 'Job') {
  const image = ecs.ContainerImage.fromRegistry('example/job');
  return new ecs.Ec2TaskDefinition(stack, id).addContainer('main', { image, memoryLimitMiB: 64, cpu: 2048, ...props });
}

const labelsIn = (stack) => only(stack, 'AWS::ECS::TaskDefinition').ContainerDefinitions[0].DockerLabels;

test('a capacity with no class and no systemCpus tells its nodes nothing of CPUs', () => {
  expect(specOf(withCapacity().stack)).not.toHaveProperty('cpu');
});

test('every option reaches the node, in a form that it accepts', () => {
  const { stack, capacity } = withCapacity({ instanceTypes: types('p4d.24xlarge') });
  const plain = capacity.addCpuClass('plain');
  capacity.addCpuClass('all', {
    near: [
      CpuDevice.gpu(),
      CpuDevice.efa(),
      CpuDevice.pci('0x1D0F', '0108'),
      CpuDevice.cpuClass(plain),
      CpuDevice.pool(Pool.fromLivePoolName(stack, 'Pool', 'index')),
    ],
    hideHyperthreads: true,
    spreadAcrossNumaNodes: true,
    bindMemory: true,
    preferIsolatedCpus: true,
    preferCoreType: CpuCoreType.EFFICIENCY,
    preferCpus: '12-15, 8-11',
  });

  expect(CpuSpecSchema.parse(specOf(stack).cpu).classes).toEqual([
    { name: 'plain' },
    {
      name: 'all',
      near: [
        { kind: 'gpu' },
        { kind: 'efa' },
        { kind: 'pci', vendor: '1d0f', deviceClass: '0108' },
        { kind: 'class', name: 'plain' },
        { kind: 'pool', name: 'index' },
      ],
      hideHyperthreads: true,
      spread: true,
      bindMemory: true,
      preferIsolated: true,
      preferKind: 'efficiency',
      preferCpus: '8-15',
    },
  ]);
  expect(warningsOf(stack)).toEqual([
    expect.stringMatching(/"8-15" does not port.*instead, with near.*preferCpusNotPortable/),
  ]);
});

test("a NodeAgent's class labels a container in another stack, and ties the stacks in no way", () => {
  const base = clusterStack();
  const cpuClass = addAgent(base, ownGroup(base)).addCpuClass('solver');
  const jobs = new Stack(base.app, 'Jobs');
  cpuClass.applyTo(containerIn(jobs, { dockerLabels: { team: 'a' } }));

  expect(labelsIn(jobs)).toEqual({ team: 'a', 'hpc.cpu-class': 'solver' });
  expect(specOf(base.stack).cpu).toEqual({ classes: [{ name: 'solver' }] });
  expect(jobs.dependencies).toEqual([]);
});

test('an imported class takes tokens, for its name and for the cpu', () => {
  const stack = new Stack();
  const cpuClassName = new CfnParameter(stack, 'Name').valueAsString;
  const container = containerIn(stack, { cpu: new CfnParameter(stack, 'Cpu', { type: 'Number' }).valueAsNumber });
  CpuClass.fromCpuClassAttributes(stack, 'Class', { cpuClassName }).applyTo(container);
  expect(labelsIn(stack)).toEqual({ 'hpc.cpu-class': 'Name' });
});

test('preserve labels a container', () => {
  const stack = new Stack();
  CpuClass.preserve(containerIn(stack));
  expect(labelsIn(stack)).toEqual({ 'hpc.cpu-preserve': 'true' });
});

describe('mistakes', () => {
  const { stack, capacity } = withCapacity();
  const taken = capacity.addCpuClass('taken');
  const token = Lazy.string({ produce: () => 'x' });

  test.each([
    ['taken', {}, 'already a CPU class "taken"'],
    ['a b', {}, 'CPU class name "a b" is not allowed'],
    [token, {}, 'is a token'],
    ['x', { preferCpus: '15-8' }, 'Test/Gpu/Agent: preferCpus of the CPU class "x" "15-8"'],
    ['x', { preferCpus: '8-l5' }, 'neither a number nor a range'],
    ['x', { preferCpus: '' }, 'give a list of CPUs'],
    ['x', { preferCpus: token }, 'is a token'],
    ['x', { near: ['gpu'] }, 'write it like [CpuDevice.gpu()]'],
    ['x', { preferCoreType: 'fast' }, 'give CpuCoreType.PERFORMANCE'],
  ])('addCpuClass(%j, %j) is refused', (name, options, message) => {
    expect(() => capacity.addCpuClass(name, options as never)).toThrow(message);
  });

  test.each([
    [undefined, "the container's own cpu, which is not set"],
    [2, 'give 1024 for each vCPU'],
    [17 * 1024, 'more than 16 vCPUs for tasks'],
  ])('a container with cpu %s is refused', (cpu, message) => {
    expect(() => taken.applyTo(containerIn(stack, { cpu }, `Job${cpu}`))).toThrow(message);
  });

  test('a Fargate container is refused', () => {
    const image = ecs.ContainerImage.fromRegistry('example/job');
    const container = new ecs.FargateTaskDefinition(stack, 'Fargate').addContainer('main', { image, cpu: 256 });
    expect(() => taken.applyTo(container)).toThrow('can run on EC2');
  });

  test('a container has one class, however often it is applied', () => {
    const container = containerIn(stack);
    taken.applyTo(container);
    taken.applyTo(container);
    expect(() => capacity.addCpuClass('second').applyTo(container)).toThrow('hpc.cpu-class=taken');
    expect(() => CpuClass.preserve(container)).toThrow('hpc.cpu-class=taken');
  });

  test('PCI codes must be hexadecimal, and of the right length', () => {
    expect(() => CpuDevice.pci('nvidia')).toThrow('vendorId of CpuDevice.pci is "nvidia"');
    expect(() => CpuDevice.pci('10de', '302')).toThrow('classCode of CpuDevice.pci is "302"');
  });
});

test('preferences that can never be met, and part of a core, are warned of', () => {
  const { stack, capacity } = withCapacity({ instanceTypes: types('m7i.xlarge') });
  const cpuClass = capacity.addCpuClass('near', { near: [CpuDevice.gpu()] });
  cpuClass.applyTo(containerIn(stack, { cpu: 3072 }));
  cpuClass.applyTo(containerIn(stack, { gpuCount: 1 }, 'Sound'));
  const ids = warningsOf(stack).map((warning) => /cdk-ecs-hpc:(\w+)/.exec(warning)[1]);
  expect(ids.sort()).toEqual(['cpuClassRounded', 'cpuClassWithoutGpu', 'nearAbsentDevice']);
});

describe('systemCpus', () => {
  test.each([
    ['m7i.xlarge', SystemCpus.count(2), { count: 2 }, 0],
    ['m7i.xlarge', SystemCpus.count(1), { count: 2 }, 1],
    ['c7a.xlarge', SystemCpus.count(1), { count: 1 }, 0],
    ['c7a.xlarge m7i.xlarge', SystemCpus.count(1), { count: 2 }, 1],
    ['m7i.2xlarge', SystemCpus.list('4,0'), { count: 2, list: '0,4' }, 0],
    ['m7i.2xlarge m7i.4xlarge', SystemCpus.list('0,4'), { count: 4, list: '0,4' }, 1],
  ])('on %s, %j is reserved as whole cores', (names, systemCpus, system, warnings) => {
    const { stack } = withCapacity({ instanceTypes: types(...names.split(' ')), systemCpus });
    expect(specOf(stack)).toMatchObject({
      cpu: { system },
      reservations: [{ name: 'system-cpus', cpu: system.count * 1024 }],
    });
    expect(resources(stack, 'AWS::ECS::Service').map((each) => each.SchedulingStrategy)).toEqual(['DAEMON', 'DAEMON']);
    expect(warningsOf(stack)).toHaveLength(warnings);
  });

  test.each([
    [{ systemCpus: SystemCpus.count(15) }, 'comes to 16 vCPUs in whole cores, and g6e.4xlarge has 16'],
    [{ systemCpus: SystemCpus.list('14-17') }, 'lists CPU 16-17, but g6e.4xlarge has only 0 to 15'],
    [{ systemCpus: 2 }, 'write SystemCpus.count(2)'],
    [{ systemCpus: SystemCpus.count(2), reservations: { 'system-cpus': { cpu: 512 } } }, 'rename yours'],
    [{ systemCpus: SystemCpus.count(8), reservations: { other: { cpu: 9216 } } }, 'other 9 vCPU + system-cpus 8 vCPU'],
  ])('%j is refused', (props, message) => {
    expect(() => withCapacity(props)).toThrow(message);
  });

  test.each([0, 1.5, Number.NaN])('a count of %s is refused', (count) => {
    expect(() => SystemCpus.count(count)).toThrow('give a whole number of 1 or more');
  });
});
