import * as fs from 'node:fs';
import { NODE_PATHS } from '../../../lib/model/layout';
import type { CoreSpec } from '../../../lib/model/spec';
import { readIfPresent, writeAtomically } from '../../platform/files';
import type { Host } from '../../platform/host';
import { readHostSize } from '../../platform/host-facts';
import { readSpecs } from '../convergence/record';
import type { BootSteps, Module } from '../modules/module';
import { ModuleState } from '../modules/module-state';
import { DockerContainers } from '../node/containers';
import { openStore } from '../state/file';
import { mergeEcsConfig } from './ecs-config';

/** Puts the standing things in place. It runs at every boot, before the ECS agent, and throws the cause if it cannot. */
export async function boot(host: Host, modules: readonly Module[]): Promise<void> {
  const { spec, launched } = readSpecs(host, modules);
  const runPhase = async (phase: keyof BootSteps) => {
    for (const { name, boot: steps } of modules) {
      const readState = () => new ModuleState(name, openStore(host.path(NODE_PATHS.state), modules, Date.now()).state);
      await steps?.[phase]?.({ host, spec, launched, heldAtBoot: {}, readState });
    }
  };
  await runPhase('sizing');
  // ECS has fixed the instance's size and first attributes, so every boot must give it the same.
  writeEcsConfig(host, launched, modules);
  await runPhase('devices');
  await new DockerContainers(host, spec.placeholder.image).ensurePlaceholderImage();
  await runPhase('data');
  await runPhase('readiness');
}

function writeEcsConfig(host: Host, spec: CoreSpec, modules: readonly Module[]): void {
  const file = host.path(NODE_PATHS.ecsConfig);
  const config = readIfPresent(file);
  const fromStack = readIfPresent(host.path(NODE_PATHS.stackEcsConfig));
  const merged = mergeEcsConfig(config ?? '', spec, readHostSize(host), fromStack, modules);
  // The file can hold registry credentials, so it keeps the mode that the user gave it.
  if (merged !== config) writeAtomically(file, merged, config === undefined ? 0o644 : fs.statSync(file).mode & 0o777);
}
