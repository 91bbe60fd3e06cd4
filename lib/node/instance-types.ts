import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import { Token } from 'aws-cdk-lib/core';
import { InputError, quote } from '../model/quantities';
import { readSize } from '../private/size';
import { checkWholeNumber, tokenNotAllowed } from '../private/validation';
import { type Ability, INSTANCE_FAMILIES } from './instance-types.generated';
import type { InstanceTypeFigures, NodeAgentOptions } from './node-agent-options';

export interface Hardware {
  /** For messages. */
  readonly name: string;
  /** As advertised. The kernel shows less. */
  readonly memoryMiB: number;
  readonly vCpus: number;
  readonly threadsPerCore: number;
  readonly architecture: 'x86_64' | 'arm64';
  readonly gpus: number;
  readonly gpuManufacturer?: string;
  readonly neuronDevices: number;
  /** These four may be unknown for a type that was given by its figures. */
  readonly networkCards?: number;
  readonly efaInterfaces?: number;
  readonly nvmeDisks?: number;
  /** Of all the disks together, in units of 10^9 bytes. */
  readonly nvmeGB?: number;
  readonly lacks: readonly Ability[];
}

/** The only GPUs that ECS hands out to tasks, and that the agent watches. */
export function nvidiaGpusOf(type: Hardware): number {
  return type.gpuManufacturer === 'NVIDIA' ? type.gpus : 0;
}

export function lookUpInstanceType(name: string): Hardware | undefined {
  const [, familyName = '', size = ''] = /^([^.]+)\.(.+)$/.exec(name) ?? [];
  const family = Object.hasOwn(INSTANCE_FAMILIES, familyName) ? INSTANCE_FAMILIES[familyName] : undefined;
  const figures = family && Object.hasOwn(family.sizes, size) ? family.sizes[size] : undefined;
  if (!family || !figures) return undefined;
  const [memoryMiB, vCpus, networkCards, efaInterfaces = 0, gpus = 0, neuronDevices = 0, nvmeDisks = 0, nvmeGB = 0] =
    figures;
  const { architecture, gpuManufacturer } = family;
  const processor = { architecture, vCpus, threadsPerCore: Math.min(family.threadsPerCore, vCpus) };
  const devices = { gpus, gpuManufacturer, neuronDevices, networkCards, efaInterfaces, nvmeDisks, nvmeGB };
  // Bare metal takes no CPU options, whatever the rest of its family does.
  const lacks: Ability[] = [...(family.lacks ?? []), ...(size.startsWith('metal') ? ['thread-choice' as const] : [])];
  return { name, memoryMiB, ...processor, ...devices, lacks };
}

/** The hardware of each of `instanceTypes`, in order, as its instances will have it. */
export function hardwareOf(
  options: Pick<NodeAgentOptions, 'instanceTypes' | 'instanceTypeFigures' | 'hyperthreading'>,
): Hardware[] {
  const { instanceTypes, instanceTypeFigures = [] } = options;
  if (!instanceTypes?.length) throw new InputError('instanceTypes is empty; give at least one instance type');
  const names = instanceTypes.map(String);
  const unlisted = instanceTypeFigures.find(({ instanceType }) => !names.includes(String(instanceType)));
  if (unlisted) {
    throw new InputError(
      `instanceTypeFigures describes ${labelOf(unlisted.instanceType)}, which is not in instanceTypes; add it there or remove its figures`,
    );
  }

  return instanceTypes.map((type, index) => {
    if (names.indexOf(String(type)) < index)
      throw new InputError(`instanceTypes has ${labelOf(type)} twice; list it once`);
    const given = instanceTypeFigures.find(({ instanceType }) => String(instanceType) === String(type));
    const hardware = given ? fromFigures(given) : lookUpInstanceType(String(type));
    if (hardware) return options.hyperthreading === false ? withoutHyperthreads(hardware) : hardware;
    const problem = Token.isUnresolved(String(type))
      ? 'is a token, so its figures cannot be looked up; give'
      : `is ${quote(String(type))}, which is not in the library's table; check the spelling, or give`;
    throw new InputError(
      `instanceTypes[${index}] ${problem} its memory, vCpuCount and gpuCount in instanceTypeFigures`,
    );
  });
}

function withoutHyperthreads(type: Hardware): Hardware {
  return { ...type, vCpus: Math.ceil(type.vCpus / type.threadsPerCore), threadsPerCore: 1 };
}

function labelOf(type: ec2.InstanceType): string {
  return Token.isUnresolved(String(type)) ? 'the type given as a token' : String(type);
}

/** CDK throws on a token, and on a name with figures after a hyphen, such as p6e-gb200.36xlarge. */
function architectureFromName(type: ec2.InstanceType): ec2.InstanceArchitecture | undefined {
  try {
    return type.architecture;
  } catch {
    return undefined;
  }
}

function fromFigures(figures: InstanceTypeFigures): Hardware {
  const name = labelOf(figures.instanceType);
  const prop = (key: string) => `${key} in the instanceTypeFigures of ${name}`;
  const literal = (key: string, value: number, min: number) => {
    if (Token.isUnresolved(value)) throw tokenNotAllowed(prop(key));
    return checkWholeNumber(prop(key), value, min);
  };
  const memoryMiB = readSize(prop('memory'), figures.memory, { round: 'down' });
  const architecture = figures.architecture ?? architectureFromName(figures.instanceType);
  if (architecture === undefined) {
    const reason = Token.isUnresolved(String(figures.instanceType))
      ? 'a token has no name to infer it from'
      : 'it cannot be inferred from a name of this form';
    throw new InputError(`${prop('architecture')} is missing, and ${reason}; give it, as an ec2.InstanceArchitecture`);
  }
  const gpus = literal('gpuCount', figures.gpuCount ?? 0, 0);
  const { efaInterfaceCount: efa, networkCardCount: cards = efa || 1 } = figures;
  const { threadsPerCore = architecture === 'arm64' ? 1 : 2 } = figures;
  return {
    name,
    memoryMiB: literal('memory (in MiB)', memoryMiB, 1),
    vCpus: literal('vCpuCount', figures.vCpuCount, 1),
    threadsPerCore: literal('threadsPerCore', threadsPerCore, 1),
    architecture,
    gpus,
    gpuManufacturer: gpus > 0 ? 'NVIDIA' : undefined,
    neuronDevices: literal('neuronDeviceCount', figures.neuronDeviceCount ?? 0, 0),
    networkCards: literal('networkCardCount', cards, 1),
    efaInterfaces: efa === undefined ? undefined : literal('efaInterfaceCount', efa, 0),
    // A wrong guess at its cores would fail every launch, so the agent turns its threads off instead.
    lacks: ['thread-choice'],
  };
}
