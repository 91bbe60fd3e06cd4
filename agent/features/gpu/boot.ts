import * as fs from 'node:fs';
import type { NodeSpec } from '../../../lib/model/features';
import type { GpuSpec } from '../../../lib/model/features/gpu/spec';
import { NODE_PATHS } from '../../../lib/model/layout';
import { formatDuration } from '../../../lib/model/quantities';
import { Ec2Instance } from '../../platform/aws/instance';
import { logBoot } from '../../platform/boot-log';
import { describeError } from '../../platform/errors';
import type { Host } from '../../platform/host';
import { retry } from '../../platform/retry';
import { Nvidia } from './host/nvidia';
import { type GpuInventory, inventoryRecord, verdictRecord } from './records';
import { waitForGpus } from './wait';

/** ecs-init writes it in the pre-start of ecs.service, and the ECS agent registers the GPUs that it lists. */
const GPU_LIST = '/var/lib/ecs/gpu/nvidia-gpu-info.json';
const METADATA_ATTEMPTS = 10;

function readInstanceType(instance: Ec2Instance): Promise<string> {
  const read = () =>
    instance.type().catch((error) => {
      throw new Error(`cannot read the instance's type, which says how many GPUs to expect: ${describeError(error)}`);
    });
  return retry(read, { attempts: METADATA_ATTEMPTS, pauseMs: 1000, onRetry: (error) => logBoot(describeError(error)) });
}

/** Never from the PCI bus, where a GPU can be missing too. */
export function expectationFor(
  type: string,
  { counts, otherCount }: Pick<GpuSpec, 'counts' | 'otherCount'>,
): GpuInventory {
  const expected = Object.hasOwn(counts, type) ? counts[type] : otherCount;
  return expected === undefined ? { expected: 0, unknownType: type } : { expected };
}

/** The boot step. It returns once the ECS agent may start, and throws the cause if it may not. */
export async function awaitGpus(host: Host, spec: NodeSpec, signal?: AbortSignal): Promise<void> {
  const { gpu, region, startupTimeoutMs } = spec;
  if (!gpu) return;
  const record = inventoryRecord(host);
  // Someone has run the boot again. The ECS agent is using the list by now.
  if (record.read()?.verified) return;
  // When ecs-init gives up it leaves the last boot's list in place, and GPU ids change across a stop and a start.
  fs.rmSync(host.path(GPU_LIST), { force: true, recursive: true });

  const inventory = expectationFor(await readInstanceType(new Ec2Instance(region, host.metadataUrl)), gpu);
  const { expected } = inventory;
  const timeoutMs = gpu.onMissing === 'wait' ? startupTimeoutMs : undefined;
  const { found, working, obstacle, waitedMs } = await waitForGpus(
    { nvidia: new Nvidia(host), log: logBoot, signal },
    { expected, attempts: gpu.attempts, intervalMs: gpu.intervalMs, timeoutMs },
  );
  if (obstacle && gpu.onMissing === 'wait') {
    throw new Error(`${found} of ${expected} GPUs were ready after ${formatDuration(waitedMs)}: ${obstacle}`);
  }
  if (obstacle) logBoot(`carrying on with ${found} of ${expected} GPUs, as gpu.onMissing asks`);
  record.write({ ...inventory, carriedOnWith: obstacle ? [...working] : undefined });
}

/** GPUs may have come or gone while the other steps ran. Those that the boot has given up on get one attempt more. */
export function recheckGpus(host: Host, spec: NodeSpec, signal?: AbortSignal): Promise<void> {
  const { gpu } = spec;
  const hasGivenUp = gpu && inventoryRecord(host).read()?.carriedOnWith;
  return awaitGpus(host, hasGivenUp ? { ...spec, gpu: { ...gpu, attempts: 1 } } : spec, signal);
}

function refusalOfList(file: string, expected: number): string | undefined {
  try {
    const { GPUIDs } = JSON.parse(fs.readFileSync(file, 'utf8'));
    const listed = Array.isArray(GPUIDs) ? GPUIDs.length : 0;
    return listed < expected ? `ecs-init listed ${listed} of ${expected} GPUs in ${GPU_LIST}` : undefined;
  } catch (error) {
    return `cannot read ecs-init's list of GPUs (${describeError(error)}); the image must set ECS_ENABLE_GPU_SUPPORT=true`;
  }
}

/**
 * Throws if a GPU has failed, or if ecs-init, which skips any that it cannot read, has listed too few. After one success
 * it lets every start through: a node that has lost a GPU since then needs its ECS agent in order to drain.
 */
export function verifyGpuList(host: Host, { gpu }: NodeSpec): void {
  if (!gpu) return;
  const record = inventoryRecord(host);
  const inventory = record.read();
  // The gate opens only after the count, so the record has been lost. That must not keep the ECS agent down.
  if (!inventory && fs.existsSync(host.path(NODE_PATHS.gate))) return;
  if (!inventory) throw new Error('the GPUs have not been counted in this boot; run `ecs-hpc-agent boot` first');
  if (inventory.verified) return;
  const { fault } = verdictRecord(host).read() ?? {};
  if (fault) throw new Error(`a GPU failed before the node joined: ${fault.message}`);
  const mustBeWhole = gpu.onMissing === 'wait' && inventory.expected > 0;
  const listRefusal = mustBeWhole ? refusalOfList(host.path(GPU_LIST), inventory.expected) : undefined;
  record.write({ ...inventory, verified: listRefusal === undefined, listRefusal });
  if (listRefusal) throw new Error(listRefusal);
}
