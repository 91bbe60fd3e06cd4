import * as fs from 'node:fs';
import * as path from 'node:path';
import { gunzipSync } from 'node:zlib';
import * as z from 'zod';

/*
 * Makes the library's table of instance types:
 *
 *   aws ec2 describe-instance-types --output json > types.json
 *   npm run instance-types -- types.json [MORE.json...]
 *
 * No Region has every type, so several files can be given.
 */

const TABLE_FILE = path.join(__dirname, '../lib/node/instance-types.generated.ts');

const count = z.int().nonnegative();
const Description = z.object({
  InstanceType: z.string().regex(/^[a-z0-9-]+\.[a-z0-9-]+$/),
  MemoryInfo: z.object({ SizeInMiB: count }),
  VCpuInfo: z.object({
    DefaultVCpus: count,
    DefaultThreadsPerCore: count.default(1),
    ValidThreadsPerCore: z.array(count).default([]),
  }),
  ProcessorInfo: z.object({ SupportedArchitectures: z.array(z.string()) }),
  NetworkInfo: z.object({
    MaximumNetworkCards: count.default(1),
    EfaInfo: z.object({ MaximumEfaInterfaces: count }).optional(),
  }),
  GpuInfo: z
    .object({
      Gpus: z.array(
        z.object({ Count: count, LogicalGpuCount: count.default(0), Manufacturer: z.string().regex(/^[\w ]+$/) }),
      ),
    })
    .optional(),
  InstanceStorageInfo: z
    .object({ NvmeSupport: z.string(), TotalSizeInGB: count.default(0), Disks: z.array(z.object({ Count: count })) })
    .optional(),
  SupportedUsageClasses: z.array(z.string()).optional(),
  PlacementGroupInfo: z.object({ SupportedStrategies: z.array(z.string()) }).optional(),
  NeuronInfo: z.object({ NeuronDevices: z.array(z.object({ Count: count })) }).optional(),
});
type Description = z.infer<typeof Description>;

/** Reads the CLI's output, or an object keyed by type name; either may be gzipped. */
export function readDescriptions(bytes: Buffer): Description[] {
  const isGzip = bytes[0] === 0x1f && bytes[1] === 0x8b;
  const json = JSON.parse((isGzip ? gunzipSync(bytes) : bytes).toString());
  const result = z
    .array(Description)
    .min(1)
    .safeParse(json?.InstanceTypes ?? Object.values(json ?? {}));
  if (result.success) return result.data;
  const issue = result.error.issues[0];
  throw new Error(`not the output of describe-instance-types: at [${issue?.path.join('.')}]: ${issue?.message}`);
}

/** Undefined for the types that Amazon Linux does not run on. */
function architectureOf(type: Description): string | undefined {
  return ['x86_64', 'arm64'].find((name) => type.ProcessorInfo.SupportedArchitectures.includes(name));
}

function renderSize(type: Description): string {
  const total = (counts: number[] = []) => counts.reduce((sum, each) => sum + each, 0);
  const store = type.InstanceStorageInfo;
  const figures = [
    type.MemoryInfo.SizeInMiB,
    type.VCpuInfo.DefaultVCpus,
    type.NetworkInfo.MaximumNetworkCards,
    type.NetworkInfo.EfaInfo?.MaximumEfaInterfaces ?? 0,
    // A fraction of a GPU has a count of 0, and the driver shows it as one device.
    total(type.GpuInfo?.Gpus.map((gpu) => gpu.Count || gpu.LogicalGpuCount)),
    total(type.NeuronInfo?.NeuronDevices.map((device) => device.Count)),
    store?.NvmeSupport === 'unsupported' ? 0 : total(store?.Disks.map((disks) => disks.Count)),
    store?.NvmeSupport === 'unsupported' ? 0 : (store?.TotalSizeInGB ?? 0),
  ];
  while (figures.at(-1) === 0) figures.pop();
  return `'${type.InstanceType.split('.')[1]}':[${figures.join(',')}]`;
}

/** What no size of the family has. */
function renderLacks(types: Description[]): string {
  const tests: Record<string, (type: Description) => boolean> = {
    spot: (type) => type.SupportedUsageClasses?.includes('spot') ?? true,
    'cluster-placement': (type) => type.PlacementGroupInfo?.SupportedStrategies.includes('cluster') ?? true,
    'thread-choice': (type) => type.VCpuInfo.ValidThreadsPerCore.includes(1),
  };
  const lacks = Object.entries(tests).flatMap(([name, has]) => (types.some(has) ? [] : [`'${name}'`]));
  return lacks.length > 0 ? `lacks:[${lacks}],` : '';
}

function renderFamily(name: string, types: Description[]): string {
  const traits = new Set(
    types.map((type) => {
      const manufacturer = type.GpuInfo?.Gpus[0]?.Manufacturer;
      return `architecture:'${architectureOf(type)}'${manufacturer ? `,gpuManufacturer:'${manufacturer}'` : ''}`;
    }),
  );
  if (traits.size > 1) throw new Error(`the sizes of ${name} differ in kind: ${[...traits].join(' and ')}`);
  const threads = Math.max(...types.map((type) => type.VCpuInfo.DefaultThreadsPerCore));
  return `  '${name}':{${[...traits]},threadsPerCore:${threads},${renderLacks(types)}sizes:{${types.map(renderSize).join(',')}}},`;
}

/** One line a family, in an order that does not depend on the input's. */
export function renderTable(descriptions: Description[]): string {
  const unique = new Map(descriptions.filter(architectureOf).map((type) => [type.InstanceType, type]));
  const families = new Map<string, Description[]>();
  for (const [name, type] of [...unique].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const family = name.slice(0, name.indexOf('.'));
    families.set(family, [...(families.get(family) ?? []), type]);
  }
  return `// Made by \`npm run instance-types\` from EC2's DescribeInstanceTypes. Do not edit.

/** Zeros at the end are left out. */
type Figures = [memoryMiB: number, vCpus: number, networkCards: number, efaInterfaces?: number, gpus?: number, neuronDevices?: number, nvmeDisks?: number, nvmeGB?: number];

export type Ability = 'spot' | 'cluster-placement' | 'thread-choice';

interface Family {
  readonly architecture: 'x86_64' | 'arm64';
  readonly gpuManufacturer?: string;
  /** The most that any size has. */
  readonly threadsPerCore: number;
  /** What no size has. */
  readonly lacks?: Ability[];
  readonly sizes: Record<string, Figures>;
}

export const INSTANCE_FAMILIES: Record<string, Family> = {
${[...families].map(([name, types]) => renderFamily(name, types)).join('\n')}
};
`;
}

if (require.main === module) {
  try {
    const files = process.argv.slice(2);
    if (files.length === 0) throw new Error('give one or more files of `aws ec2 describe-instance-types` output');
    fs.writeFileSync(TABLE_FILE, renderTable(files.flatMap((file) => readDescriptions(fs.readFileSync(file)))));
    console.log(`Wrote ${path.relative('.', TABLE_FILE)}`);
  } catch (error) {
    console.error(`instance-types: ${(error as Error).message}`);
    process.exitCode = 1;
  }
}
