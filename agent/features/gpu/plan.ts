import type { GpuSpec } from '../../../lib/model/features/gpu/spec';
import type { GpuStatus } from '../../../lib/model/features/gpu/status';
import type { Problem } from '../../../lib/model/protocol';
import type { Fault } from '../../core/membership/plan';
import type { DeviceFailure } from '../../core/modules/ports';
import type { Finding } from './finding';
import type { GpuInventory, Verdict } from './records';
import { faultsOfSample, type GpuSample } from './smi-output';

/** All that is known of a node's GPUs. */
export interface GpuView extends GpuInventory, Verdict {
  readonly sample?: GpuSample;
  readonly lacksFabricSince?: number;
}

export const NO_FABRIC_MANAGER = 'the machine has NVSwitches, and nvidia-fabricmanager is not active';

/** An operator, or a package's own script, may be about to start it again. */
const FABRIC_GRACE_MS = 10 * 60_000;

/** What a package update or a bug in the driver can show on every node at once, while running jobs are well. */
const SOFTWARE_FAULTS = ['driver', 'hung', 'missing', 'unreadable', 'fabric'];

/** Whether the fault is beyond doubt, and the GPU's own. */
export const isCertain = ({ code }: Problem) => !SOFTWARE_FAULTS.includes(code);

/** False for a GPU that the node knowingly started without: it must not be retired for that one. */
export function isNewFault({ gpu }: Finding, { carriedOnWith }: GpuInventory): boolean {
  if (!carriedOnWith) return true;
  return gpu === undefined ? carriedOnWith.length > 0 : carriedOnWith.includes(gpu);
}

/** The fault that a sample shows, if any. It becomes the verdict only if the next sample shows one too. */
export function suspectedFault(sample: GpuSample, inventory: GpuInventory): Finding | undefined {
  const { expected, carriedOnWith } = inventory;
  // That we cannot start a process says nothing about the GPUs.
  if (sample.faults.some(({ code }) => code === 'no-nvidia-smi')) return undefined;
  if (carriedOnWith?.every((gpu) => sample.working.includes(gpu))) return undefined;
  const faults = faultsOfSample(sample, expected).filter((fault) => isNewFault(fault, inventory));
  return faults.find(isCertain) ?? faults[0];
}

export function foundOf({ sample, carriedOnWith, expected }: GpuView): number {
  return (sample?.working ?? carriedOnWith)?.length ?? expected;
}

export function shortRegistration({ registered, expected }: GpuView): string | undefined {
  return registered !== undefined && registered < expected
    ? `ECS registered ${registered} of ${expected} GPUs`
    : undefined;
}

export function problemsOf(view: GpuView): Problem[] {
  const { fault, sample, expected, carriedOnWith, unknownType, listRefusal } = view;
  const startedShort = carriedOnWith && `the node started with ${carriedOnWith.length} of ${expected} GPUs ready`;
  const messages = {
    'gpu-failed': fault?.message,
    'gpu-not-ready': !fault && (sample ? faultsOfSample(sample, expected)[0]?.message : startedShort),
    'gpu-no-fabric': view.lacksFabricSince !== undefined && NO_FABRIC_MANAGER,
    'gpu-not-listed': listRefusal,
    'gpu-not-registered': shortRegistration(view),
    'gpu-count-unknown':
      unknownType &&
      `${unknownType} is not in instanceTypes, so its GPUs were not counted; add it there or set gpu.expectedCount, deploy, and replace the instance`,
  };
  return Object.entries(messages).flatMap(([code, message]) => (message ? [{ code, message }] : []));
}

export function stateOf(view: GpuView): GpuStatus['state'] {
  if (view.fault) return 'failed';
  return problemsOf(view).length > 0 ? 'degraded' : 'healthy';
}

/** The reason to leave within the budget, and with no deadline for tasks. */
export function suspicionOf({ fault, lacksFabricSince }: GpuView, spec: GpuSpec, now: number): string | undefined {
  if (spec.onFault !== 'retire') return undefined;
  if (fault) return isCertain(fault) ? undefined : `its GPUs cannot be checked or used: ${fault.message}`;
  return now - (lacksFabricSince ?? now) >= FABRIC_GRACE_MS ? NO_FABRIC_MANAGER : undefined;
}

/** The GPU that the node is retired for. A doubtful fault, or one that is only reported, has none. */
export function failedGpuOf({ fault, isFaultSpared }: GpuView, spec: GpuSpec): DeviceFailure | undefined {
  if (!fault || spec.onFault !== 'retire' || !isCertain(fault) || isFaultSpared) return undefined;
  return {
    reason: `a GPU failed: ${fault.message}`,
    pciAddress: fault.gpu?.startsWith('GPU-') ? undefined : fault.gpu,
  };
}

/** The faults to report to the core, each with the time until which tasks may run if the node is retired. */
export function faultsOf(view: GpuView, spec: GpuSpec, now: number): Fault[] {
  const faults: Fault[] = [];
  if (view.fault) {
    const { message, at } = view.fault;
    // On a node that has registered, any other is a matter for the budget.
    const onceJoined = failedGpuOf(view, spec) ? 'retire' : 'report';
    faults.push({ reason: `a GPU failed: ${message}`, deadline: at + spec.faultDrainMs, onceJoined });
  }
  // ECS fixes an instance's resources when it registers, so this is a start-up that failed.
  const reason = spec.onMissing === 'wait' && !view.isRegistrationSpared && shortRegistration(view);
  if (reason) faults.push({ reason, deadline: now + spec.faultDrainMs, onceJoined: 'fail-startup' });
  return faults;
}
