import type { ECSClient } from '@aws-sdk/client-ecs';
import type { Fault } from '../../core/membership/plan';
import type { NodeReconciler } from '../../core/node/reconciler';
import type { Host } from '../../platform/host';
import { KernelLogFollower } from './host/kernel-log';
import { Nvidia } from './host/nvidia';
import { countRegisteredGpus } from './host/registered-gpus';
import { GpuWatch } from './reconciler';
import { inventoryRecord, verdictRecord } from './records';

/** Adds the watch to a node that has GPUs to watch. */
export function watchGpus(host: Host, node: NodeReconciler, wake: () => void, ecs: Pick<ECSClient, 'send'>): void {
  const { spec, log, now, wallClock, random } = node.context;
  if (!spec.gpu) return;
  const record = inventoryRecord(host);
  // Without the boot step's record, the least that any type has is safe to insist on.
  const counts = Object.values(spec.gpu.counts);
  const inventory = record.read() ?? { expected: counts.length > 0 ? Math.min(...counts) : (spec.gpu.otherCount ?? 0) };
  if (inventory.expected === 0 && !inventory.unknownType) return;

  const nvidia = new Nvidia(host);
  const ports = {
    log,
    now,
    wallClock,
    random,
    inventory: record,
    verdict: verdictRecord(host),
    reportFault: (fault: Fault) => node.membership.reportFault(fault),
    sample: (timeoutMs: number) => nvidia.sample(timeoutMs),
    lacksFabricManager: () => nvidia.lacksFabricManager(),
    followKernelLog: (onText: (text: string) => void) => new KernelLogFollower(host, onText),
    countRegistered: (containerInstance: string) => countRegisteredGpus(ecs, spec.cluster, containerInstance),
    wake,
  };
  node.add(new GpuWatch(ports, spec.gpu, inventory));
}
