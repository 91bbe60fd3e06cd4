import * as fs from 'node:fs';
import * as path from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { Template } from 'aws-cdk-lib/assertions';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import { CfnParameter, Size } from 'aws-cdk-lib/core';
import { lookUpInstanceType } from '../../../../lib/node/instance-types';
import { visibleMemory } from '../../../../lib/node/standing-reservations';
import { readDescriptions, renderTable } from '../../../../scripts/instance-types';
import { describeRealCaptures } from '../../../support/soak';
import { launchData, types, withCapacity } from '../fixtures';

const imageOf = (props) =>
  Object.values(Template.fromStack(withCapacity(props).stack).toJSON().Parameters)
    .map(({ Default }) => /amazon-linux-2023\/(.*)recommended/.exec(Default)?.[1])
    .find((flavour) => flavour !== undefined);
const machineImage = ec2.MachineImage.resolveSsmParameterAtLaunch('/mine');

describe('the table', () => {
  test.each([
    ['g6e.4xlarge', { memoryMiB: 131_072, vCpus: 16, gpus: 1, gpuManufacturer: 'NVIDIA', architecture: 'x86_64' }],
    ['g6f.large', { gpus: 1, threadsPerCore: 2 }],
    ['c7a.large', { vCpus: 2, threadsPerCore: 1 }],
    ['g4ad.xlarge', { gpuManufacturer: 'AMD' }],
    ['g5g.xlarge', { gpus: 1, architecture: 'arm64' }],
    ['p5.48xlarge', { gpus: 8, networkCards: 32, efaInterfaces: 32 }],
    ['trn1.32xlarge', { gpus: 0, neuronDevices: 16 }],
  ])('knows %s', (name, figures) => expect(lookUpInstanceType(name)).toMatchObject(figures));

  test.each(['g6e.5xlarge', 'g6e', 'constructor.name', 'g6e.constructor', 'mac1.metal'])('does not know %s', (name) =>
    expect(lookUpInstanceType(name)).toBeUndefined(),
  );

  // Of over 900 types measured, these show the least and the most of their advertised memory.
  test.each([
    ['t3.nano', 407],
    ['vt1.3xlarge', 22_510],
    ['g6.xlarge', 15_359],
    ['i2.8xlarge', 245_942],
    ['x1e.32xlarge', 3_935_080],
  ])('bounds the memory of a real %s, %i MiB', (name, seen) => {
    const { least, most } = visibleMemory(lookUpInstanceType(name).memoryMiB);
    expect(seen).toBeGreaterThanOrEqual(least);
    expect(seen).toBeLessThanOrEqual(most);
  });
});

describeRealCaptures('ec2', (folder) => {
  test('the table bounds the memory of real instances', () => {
    const measured = Object.entries(
      JSON.parse(gunzipSync(fs.readFileSync(path.join(folder, 'measured.json.gz'))).toString()),
    )
      .map(([name, { memory }]) => ({ name, seen: memory?.total_mb, advertised: lookUpInstanceType(name)?.memoryMiB }))
      .filter(({ seen, advertised }) => seen && advertised);
    const outside = measured.filter(({ seen, advertised }) => {
      const { least, most } = visibleMemory(advertised);
      return seen < least || seen > most;
    });
    expect(measured.length).toBeGreaterThan(900);
    // It has a little more memory than is advertised.
    expect(outside.map(({ name }) => name)).toEqual(['r3.large']);
  });
});

describe('the script', () => {
  const type = (InstanceType, more = {}) => ({
    InstanceType,
    MemoryInfo: { SizeInMiB: 8192 },
    VCpuInfo: { DefaultVCpus: 2, DefaultThreadsPerCore: 2, ValidThreadsPerCore: [1, 2] },
    ProcessorInfo: { SupportedArchitectures: ['i386', 'x86_64'] },
    NetworkInfo: { MaximumNetworkCards: 1 },
    ...more,
  });
  const fractional = type('gx.large', {
    GpuInfo: { Gpus: [{ Count: 0, LogicalGpuCount: 1, Manufacturer: 'NVIDIA' }] },
  });
  const tableOf = (json, encode = Buffer.from) => renderTable(readDescriptions(encode(JSON.stringify(json))));

  test("gives one table for the CLI's output and for a gzipped object keyed by name, in any order", () => {
    const table = tableOf({ InstanceTypes: [fractional, type('cx.large')] });
    expect(table).toContain(
      "'gx':{architecture:'x86_64',gpuManufacturer:'NVIDIA',threadsPerCore:2,sizes:{'large':[8192,2,1,0,1]}}",
    );
    expect(tableOf({ 'cx.large': type('cx.large'), 'gx.large': fractional }, gzipSync)).toBe(table);
  });

  test.each([[{}], [null], [{ InstanceTypes: [{ InstanceType: 'cx.large' }] }], [[type("c'x.large")]]])(
    'fails on %j',
    (json) => expect(() => tableOf(json)).toThrow('not the output of describe-instance-types'),
  );
});

describe('the image', () => {
  test.each([
    [['m7i.large', 'c7a.large'], ''],
    [['c7g.large'], 'arm64/'],
    [['g6e.xlarge', 'g6f.large'], 'gpu/'],
    [['inf2.xlarge', 'trn1.2xlarge'], 'neuron/'],
  ])('for %j is "%s"', (names, flavour) => expect(imageOf({ instanceTypes: types(...names) })).toBe(flavour));

  test.each([
    [['g5g.xlarge'], 'no ECS-optimized image supports GPUs on arm64'],
    [['g4ad.xlarge'], 'no ECS-optimized image supports AMD GPUs'],
    [['g5.xlarge', 'inf2.xlarge'], 'needs different images, GPU (g5.xlarge) and Neuron (inf2.xlarge)'],
    [['g5.xlarge', 'm7i.large'], 'needs different images'],
  ])('for %j must be given', (names, message) => {
    expect(() => withCapacity({ instanceTypes: types(...names) })).toThrow(message);
    expect(launchData(withCapacity({ instanceTypes: types(...names), machineImage }).stack).ImageId).toBe(
      'resolve:ssm:/mine',
    );
  });

  test.each([
    [{ instanceTypes: types('c7g.large', 'c7i.large'), machineImage }, 'arm64 (c7g.large) and x86_64 (c7i.large)'],
    [{ machineImage: new ecs.BottleRocketImage() }, 'machineImage is Bottlerocket'],
    [{ machineImage: ecs.EcsOptimizedImage.windows(ecs.WindowsOptimizedVersion.SERVER_2022) }, 'runs Windows'],
  ])('fails where none can work (%#)', (props, message) => expect(() => withCapacity(props)).toThrow(message));
});

describe('a type that is not in the table', () => {
  const [instanceType] = types('g99.xlarge');
  const given = (figures, type = instanceType) => ({
    instanceTypes: [type],
    instanceTypeFigures: [{ instanceType: type, memory: Size.gibibytes(16), vCpuCount: 4, ...figures }],
  });
  const fromParameter = (stack) => new ec2.InstanceType(new CfnParameter(stack, 'Type').valueAsString);

  test('takes its image and its limits from its figures', () => {
    expect(imageOf(given({ gpuCount: 1 }))).toBe('gpu/');
    expect(imageOf(given({}, types('c9g.99xlarge')[0]))).toBe('arm64/');
    expect(() => withCapacity({ ...given({}), reservations: { big: { memory: Size.gibibytes(17) } } })).toThrow(
      'g99.xlarge has 16 GiB',
    );
  });

  test('may be a token', () => {
    const { stack } = withCapacity(({ stack }) =>
      given({ architecture: ec2.InstanceArchitecture.X86_64 }, fromParameter(stack)),
    );
    expect(launchData(stack).InstanceType).toBe('Type');
  });

  test.each([
    [{ instanceTypes: [] }, 'instanceTypes is empty'],
    [{ instanceTypes: [instanceType] }, /instanceTypes\[0\] is "g99.xlarge".*instanceTypeFigures/],
    [{ instanceTypes: types('g5.xlarge', 'g5.xlarge') }, 'has g5.xlarge twice'],
    [{ ...given({}), instanceTypes: types('g5.xlarge') }, 'describes g99.xlarge, which is not in instanceTypes'],
    [given({ vCpuCount: 0 }), 'vCpuCount in the instanceTypeFigures of g99.xlarge is 0'],
    [({ stack }) => ({ instanceTypes: [fromParameter(stack)] }), /is a token.*instanceTypeFigures/],
    [({ stack }) => given({}, fromParameter(stack)), /architecture .* is missing/],
  ])('fails without usable figures (%#)', (props, message) => expect(() => withCapacity(props)).toThrow(message));
});
