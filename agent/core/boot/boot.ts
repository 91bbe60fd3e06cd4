import * as fs from 'node:fs';
import { NODE_PATHS } from '../../../lib/model/layout';
import { awaitGpus } from '../../features/gpu/boot';
import { bootHardware } from '../../features/hardware/boot';
import { turnOffHyperthreads } from '../../features/hardware/kernel';
import { bootPools } from '../../features/pools/boot';
import { readIfPresent, writeAtomically } from '../../platform/files';
import type { Host } from '../../platform/host';
import { readHostSize } from '../../platform/host-facts';
import { DockerContainers } from '../node/containers';
import { readSpec } from '../state/spec';
import { mergeEcsConfig } from './ecs-config';

/** Puts the standing things in place. It runs at every boot, before the ECS agent, and throws the cause if it cannot. */
export async function boot(host: Host): Promise<void> {
  const spec = readSpec(host);
  // Before the CPUs are counted.
  if (spec.hardware?.hyperthreadsOff) turnOffHyperthreads(host);
  const file = host.path(NODE_PATHS.ecsConfig);
  const config = readIfPresent(file);
  const fromStack = readIfPresent(host.path(NODE_PATHS.stackEcsConfig));
  const merged = mergeEcsConfig(config ?? '', spec, readHostSize(host), fromStack);
  // The file can hold registry credentials, so it keeps the mode that the user gave it.
  if (merged !== config) writeAtomically(file, merged, config === undefined ? 0o644 : fs.statSync(file).mode & 0o777);
  await bootHardware(host, spec);
  await new DockerContainers(host, spec.placeholder.image).ensurePlaceholderImage();
  await bootPools(host, spec);
  // Last, so that the other steps are done while the driver loads.
  await awaitGpus(host, spec);
}
