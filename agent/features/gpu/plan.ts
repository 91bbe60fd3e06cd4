import type { GpuSpec } from '../../../lib/model/features/gpu/spec';
import type { GpuStatus } from '../../../lib/model/features/gpu/status';
import type { Problem } from '../../../lib/model/protocol';
import type { Fault } from '../../core/membership/plan';
import type { Finding } from './finding';
import type { Arrival, Verdict } from './records';
import { faultsOfLook, type Look } from './smi-output';

/** All that is known of a node's GPUs. */
export interface GpuView extends Arrival, Verdict {
  readonly look?: Look;
  /** It only degrades the node, since an operator can start the manager again. */
  readonly lacksFabric?: boolean;
}

export const NO_FABRIC_MANAGER = 'the machine has NVSwitches, and nvidia-fabricmanager is not active';

/** A node that carried on without some GPUs must not then be retired for those very ones. */
export function isNews({ gpu }: Finding, { carriedOnWith }: Arrival): boolean {
  if (!carriedOnWith) return true;
  return gpu === undefined ? carriedOnWith.length > 0 : carriedOnWith.includes(gpu);
}

/** What a look holds against the node. It becomes the verdict only if the next look fails too. */
export function suspicionOf(look: Look, arrival: Arrival): Finding | undefined {
  const { expected, carriedOnWith } = arrival;
  // That we cannot start a process says nothing about the GPUs.
  if (look.faults.some(({ code }) => code === 'no-nvidia-smi')) return undefined;
  if (carriedOnWith?.every((gpu) => look.working.includes(gpu))) return undefined;
  return faultsOfLook(look, expected).find((fault) => isNews(fault, arrival));
}

export function foundOf({ look, carriedOnWith, expected }: GpuView): number {
  return (look?.working ?? carriedOnWith)?.length ?? expected;
}

function shortRegistration({ registered, expected }: GpuView): string | undefined {
  return registered !== undefined && registered < expected
    ? `ECS registered ${registered} of ${expected} GPUs`
    : undefined;
}

export function problemsOf(view: GpuView): Problem[] {
  const { fault, look, expected, carriedOnWith, unknownType, listRefusal } = view;
  const startedShort = carriedOnWith && `the node started with ${carriedOnWith.length} of ${expected} GPUs ready`;
  const messages = {
    'gpu-failed': fault?.message,
    'gpu-not-ready': !fault && (look ? faultsOfLook(look, expected)[0]?.message : startedShort),
    'gpu-no-fabric': view.lacksFabric && NO_FABRIC_MANAGER,
    'gpu-not-listed': listRefusal,
    'gpu-not-registered': shortRegistration(view),
    'gpu-count-unknown':
      unknownType &&
      `${unknownType} is not in instanceTypes, so its GPUs were not counted; add it there, or set gpu.expectedCount`,
  };
  return Object.entries(messages).flatMap(([code, message]) => (message ? [{ code, message }] : []));
}

export function stateOf(view: GpuView): GpuStatus['state'] {
  if (view.fault) return 'failed';
  return problemsOf(view).length > 0 ? 'degraded' : 'healthy';
}

/** What is held against the node, and until when its tasks may run on if it goes. */
export function faultsOf(view: GpuView, spec: GpuSpec, now: number): Fault[] {
  const faults: Fault[] = [];
  if (view.fault) {
    const { message, at } = view.fault;
    const onceJoined = spec.onFault === 'retire' ? 'retire' : 'report';
    faults.push({ reason: `a GPU failed: ${message}`, deadline: at + spec.faultDrainMs, onceJoined });
  }
  // ECS fixes an instance's resources when it registers, so this is a start-up that failed.
  const reason = spec.onMissing === 'wait' && shortRegistration(view);
  if (reason) faults.push({ reason, deadline: now + spec.faultDrainMs, onceJoined: 'fail-startup' });
  return faults;
}
