import * as fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { revisionDigest } from '../../../lib/model/convergence';
import { attributesOf, parseEcsConfig } from '../../../lib/model/ecs-config';
import { NODE_PATHS } from '../../../lib/model/layout';
import type { CoreReply } from '../../../lib/model/protocol';
import { formatDuration, quote } from '../../../lib/model/quantities';
import { type CoreSpec, SPEC_VERSION } from '../../../lib/model/spec';
import { Ec2Instance } from '../../platform/aws/instance';
import { readBuild } from '../../platform/build';
import { describeError } from '../../platform/errors';
import { readIfPresent } from '../../platform/files';
import type { Host } from '../../platform/host';
import { readHostSize } from '../../platform/host-facts';
import { parseVersioned } from '../../platform/stored-file';
import { HostTaskCgroup } from '../claims/task-cgroup';
import { ask } from '../control/client';
import type { Module } from '../modules/module';
import { readLaunchedSpec, specSchema } from '../state/spec';
import { tryLock, UPGRADE_LOCK } from '../upgrade/lock';
import { startAgent } from '../upgrade/unit';
import { updateBootSettings } from './boot-settings';
import { type Applied, follow, type Machine, nextApplied } from './plan';
import { readApplied, storeAfterTrial } from './record';
import { applyReply, isWorking } from './reply';

export interface ApplyOptions {
  /** JSON, in base64. */
  readonly spec: string;
  readonly withinMs?: number;
  readonly dryRun?: boolean;
}

/** Longer than an upgrade takes to download a build, try it and roll it back. */
const LOCK_PATIENCE_MS = 5 * 60_000;
const POLL_MS = 1000;

/** Gives the node a later spec, or leaves it with the one it has. Only the agent's own unit is restarted. */
export async function apply(host: Host, modules: readonly Module[], options: ApplyOptions): Promise<CoreReply> {
  const deadline = performance.now() + (options.withinMs ?? 0);
  try {
    const spec = decodeSpec(options.spec, modules);
    if (options.dryRun) return { ...(await rehearse(host, modules, spec)), dryRun: true };
    await whileLocked(host, () => takeSpec(host, modules, spec));
    return await awaitConvergence(host, deadline);
  } catch (error) {
    return { outcome: 'refused', message: describeError(error), dryRun: options.dryRun || undefined };
  }
}

function decodeSpec(encoded: string, modules: readonly Module[]): CoreSpec {
  try {
    return parseVersioned('the spec', Buffer.from(encoded, 'base64').toString(), SPEC_VERSION, specSchema(modules));
  } catch (error) {
    throw new Error(`cannot use --spec (${describeError(error)}); the node keeps the spec that it had`);
  }
}

/** A deploy and an operator may send the spec at the same time, and neither should fail for that. */
async function whileLocked(host: Host, work: () => Promise<void>): Promise<void> {
  const deadline = performance.now() + LOCK_PATIENCE_MS;
  for (;;) {
    const unlock = tryLock(host.path(UPGRADE_LOCK));
    if (unlock) return work().finally(unlock);
    if (performance.now() > deadline) {
      throw new Error(`another upgrade or apply has run for over ${formatDuration(LOCK_PATIENCE_MS)}; try again later`);
    }
    // Two that try at the same moment both lose.
    await sleep(POLL_MS * (0.5 + Math.random()));
  }
}

/** What the node works to, and the record to store if `spec` is news. */
async function compare(host: Host, modules: readonly Module[], spec: CoreSpec) {
  if (!fs.existsSync(host.path(NODE_PATHS.gate))) {
    throw new Error(`this node did not finish starting up; see ${NODE_PATHS.bootLog}`);
  }
  const launched = readLaunchedSpec(host, modules);
  const other = (['region', 'cluster', 'capacity'] as const).find((field) => spec[field] !== launched[field]);
  if (other) {
    throw new Error(
      `the spec is for the ${other} ${quote(spec[other])}, and this node is in ${quote(launched[other])}`,
    );
  }
  const last = readApplied(host, modules);
  const now = follow(launched, last, modules);
  const isNews = !isDeepStrictEqual(spec, last?.spec ?? launched);
  if (!isNews) return { now, next: undefined };
  return { now, next: nextApplied(now, last, spec, await readMachine(host, launched), readOwnAttributes(host, spec)) };
}

async function readMachine(host: Host, { region }: CoreSpec): Promise<Machine> {
  const instance = new Ec2Instance(region, host.metadataUrl);
  // What the node cannot learn of itself makes it neither outdated nor fail a deploy.
  const [image, instanceType] = await Promise.all(
    [instance.image(), instance.type()].map((answer) => answer.catch(() => undefined)),
  );
  const attributes = readAttributes(host, NODE_PATHS.ecsConfig);
  return { image, instanceType, attributes: attributes && Object.keys(attributes) };
}

/** What the `attributes` prop gave the instance. Without a copy, only the names that the prop still has are known to be its. */
function readOwnAttributes(host: Host, { attributes = {} }: CoreSpec): Record<string, string> | undefined {
  if (fs.existsSync(host.path(NODE_PATHS.stackEcsConfig))) return readAttributes(host, NODE_PATHS.stackEcsConfig);
  const registered = Object.entries(readAttributes(host, NODE_PATHS.ecsConfig) ?? {});
  return Object.fromEntries(registered.filter(([name]) => Object.hasOwn(attributes, name)));
}

function readAttributes(host: Host, file: string): Record<string, string> | undefined {
  try {
    return attributesOf(parseEcsConfig(readIfPresent(host.path(file)) ?? ''));
  } catch {
    // The daemon reports a damaged ecs.config.
    return undefined;
  }
}

async function rehearse(host: Host, modules: readonly Module[], spec: CoreSpec): Promise<CoreReply> {
  const { now, next } = await compare(host, modules, spec);
  if (!next) {
    const { convergence } = (await ask(host, { verb: 'status' })).status ?? {};
    return { outcome: 'done', message: "the node already has the stack's spec", convergence };
  }
  const reasons = follow(now.launched, next, modules).fixedLacks.map(({ message }) => message);
  const outdated = reasons.length > 0 ? `, and be outdated: ${reasons.join('; ')}` : '';
  return { outcome: 'done', message: `would take the stack's spec${outdated}` };
}

async function takeSpec(host: Host, modules: readonly Module[], spec: CoreSpec): Promise<void> {
  const { now, next } = await compare(host, modules, spec);
  if (next) await switchTo(host, next);
  else if (await needsRestart(host, spec)) await startAgent(host, readBuild().build);
  // A daemon that has just started reads the persisted changes by itself.
  else await ask(host, { verb: 'catchup' });
  const inForce = next ? follow(now.launched, next, modules).spec : now.spec;
  updateBootSettings(host, inForce);
  // The new daemon leaves the cap alone, so the last one that was set would stay until a reboot.
  if (now.spec.enforceReservations && !inForce.enforceReservations) {
    new HostTaskCgroup(host).setCap(readHostSize(host).memory);
  }
}

/** A daemon that is down, or is left from a trial that was cut short. A fresh one also tries again what has failed. */
async function needsRestart(host: Host, { stack }: CoreSpec): Promise<boolean> {
  const { convergence } = (await ask(host, { verb: 'status' })).status ?? {};
  if (!convergence) return true;
  const isOnOtherSpec = convergence.revision !== (stack && revisionDigest(stack.revision));
  return isOnOtherSpec || convergence.lacks.some(({ kind }) => kind === 'failed');
}

async function switchTo(host: Host, applied: Applied): Promise<void> {
  const restart = () => startAgent(host, readBuild().build);
  try {
    await storeAfterTrial(host, applied, restart);
  } catch (error) {
    const failure = `the agent could not take the new spec: ${describeError(error)}`;
    await restart().catch((second) => {
      throw new Error(`${failure}; nor did it come up with the one it had: ${describeError(second)}`);
    });
    throw new Error(`${failure}; the node keeps the spec that it had`);
  }
}

async function awaitConvergence(host: Host, deadline: number): Promise<CoreReply> {
  for (;;) {
    const reply = await ask(host, { verb: 'status' });
    const { convergence, retirement } = reply.status ?? {};
    const isLate = performance.now() >= deadline;
    // A node that is on its way out gets no new task, so nobody needs to wait for it.
    if (convergence && (isLate || retirement || !isWorking(convergence))) return applyReply(convergence);
    if (isLate) return { outcome: 'refused', message: reply.message };
    await sleep(POLL_MS);
  }
}
