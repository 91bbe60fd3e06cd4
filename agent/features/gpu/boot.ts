import * as fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { NodeSpec } from '../../../lib/model/features';
import type { GpuSpec } from '../../../lib/model/features/gpu/spec';
import { NODE_PATHS } from '../../../lib/model/layout';
import { formatDuration } from '../../../lib/model/quantities';
import { readSpec } from '../../core/state/spec';
import { Ec2Instance } from '../../platform/aws/instance';
import { describeError } from '../../platform/errors';
import type { Host } from '../../platform/host';
import { Nvidia } from './host/nvidia';
import { type Arrival, arrivalRecord, verdictRecord } from './records';
import { waitForGpus } from './wait';

/** ecs-init writes it in the pre-start of ecs.service, and the ECS agent registers the GPUs that it lists. */
const GPU_LIST = '/var/lib/ecs/gpu/nvidia-gpu-info.json';
const METADATA_ATTEMPTS = 10;

const log = (line: string) => console.error(line);

async function readInstanceType(instance: Ec2Instance): Promise<string> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await instance.type();
    } catch (error) {
      const message = `cannot read the instance's type, which says how many GPUs to expect: ${describeError(error)}`;
      if (attempt === METADATA_ATTEMPTS) throw new Error(message);
      log(message);
      await sleep(1000);
    }
  }
}

/** Never from the PCI bus, where a GPU can be missing too. */
export function expectationFor(type: string, { counts, otherCount }: Pick<GpuSpec, 'counts' | 'otherCount'>): Arrival {
  const expected = Object.hasOwn(counts, type) ? counts[type] : otherCount;
  return expected === undefined ? { expected: 0, unknownType: type } : { expected };
}

/** The boot step. It returns once the ECS agent may start, and throws the cause if it may not. */
export async function awaitGpus(host: Host, { gpu, region, startupTimeoutMs }: NodeSpec): Promise<void> {
  if (!gpu) return;
  const record = arrivalRecord(host);
  // Someone has run the boot again. The ECS agent is using the list by now.
  if (record.read()?.verified) return;
  // When ecs-init gives up it leaves the last boot's list in place, and GPU ids change across a stop and a start.
  fs.rmSync(host.path(GPU_LIST), { force: true, recursive: true });

  const arrival = expectationFor(await readInstanceType(new Ec2Instance(region, host.metadataUrl)), gpu);
  const { expected } = arrival;
  const timeoutMs = gpu.onMissing === 'wait' ? startupTimeoutMs : undefined;
  const { found, working, obstacle, waitedMs } = await waitForGpus(
    { nvidia: new Nvidia(host), log },
    { expected, attempts: gpu.attempts, intervalMs: gpu.intervalMs, timeoutMs },
  );
  if (obstacle && gpu.onMissing === 'wait') {
    throw new Error(`${found} of ${expected} GPUs were ready after ${formatDuration(waitedMs)}: ${obstacle}`);
  }
  if (obstacle) log(`carrying on with ${found} of ${expected} GPUs, as gpu.onMissing asks`);
  record.write({ ...arrival, carriedOnWith: obstacle ? [...working] : undefined });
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
export function verifyGpuList(host: Host): void {
  const { gpu } = readSpec(host);
  if (!gpu) return;
  const record = arrivalRecord(host);
  const arrival = record.read();
  // The gate opens only after the count, so the record has been lost. That must not keep the ECS agent down.
  if (!arrival && fs.existsSync(host.path(NODE_PATHS.gate))) return;
  if (!arrival) throw new Error('the GPUs have not been counted in this boot; run `ecs-hpc-agent boot` first');
  if (arrival.verified) return;
  const { fault } = verdictRecord(host).read() ?? {};
  if (fault) throw new Error(`a GPU failed before the node joined: ${fault.message}`);
  const mustBeWhole = gpu.onMissing === 'wait' && arrival.expected > 0;
  const listRefusal = mustBeWhole ? refusalOfList(host.path(GPU_LIST), arrival.expected) : undefined;
  record.write({ ...arrival, verified: listRefusal === undefined, listRefusal });
  if (listRefusal) throw new Error(listRefusal);
}
