import assert from 'node:assert';
import type { NodeStatus } from '../../../../lib/model/features';
import { ATTRIBUTES } from '../../../../lib/model/names';
import { formatAmount, formatDuration, MIN_MEMORY_MIB } from '../../../../lib/model/quantities';
import { RELEASE, RESERVE } from '../../../../lib/model/verbs/core';
import type { Verb } from '../../../../lib/model/verbs/verb';
import { findInstances } from '../../aws/container-instances';
import { backOff } from '../../aws/rate-limits';
import { type InstanceResult, resultOf } from '../../fleet/instance-result';
import type { Instance, Target } from '../../fleet/select/targets';
import { askStatus, type Order, runDocument } from '../../fleet/send/run-document';
import type { Session } from '../../fleet/session';
import { commandLine } from '../../output/command-line';
import { asFailure, Failure, failureReport } from '../../output/failure';
import type { Report } from '../../output/report';
import { holdsNoReservation } from '../reserve/following';
import { DOCTORS_RESERVATION } from './examination';
import { about, type Check, type Finding, unknown } from './finding';

/** Small, one placeholder each, and unlike what a task would ask for. */
const PROBE = { memory: 333, cpu: 137 };
/** The placeholder for CPU takes the least memory that ECS counts. */
const MEMORY_IN_ALL = PROBE.memory + MIN_MEMORY_MIB;
/** The lease outlasts the probe by this much, and ends the reservation if the probe is cut short. */
const SPARE_LEASE_MS = 10 * 60_000;

export type ProbedNode = Target & { readonly node: NodeStatus };

/** Whether the node runs no task and holds no live reservation, so that any change in ECS's figures is the probe's. */
export function isQuiet({ ecs, node }: ProbedNode): boolean {
  const isSettled = node.reservations.every(({ kind, state }) => kind === 'standing' && state === 'held');
  const isIdle = node.tasks + ecs.pendingTasks === 0;
  return ecs.status === 'ACTIVE' && ecs.agentConnected && node.state === 'ready' && isSettled && isIdle;
}

/** Reserves a little on one node, watches what ECS makes of it, and gives it back. */
export class Probe {
  private isReleased = false;

  constructor(
    private readonly session: Session,
    private readonly target: ProbedNode,
    private readonly patienceMs: number,
  ) {}

  async run(): Promise<Finding[]> {
    this.session.terminal.reportSoFar = (cause) => this.leftBehind(cause);
    const name = DOCTORS_RESERVATION;
    const forMs = this.patienceMs + SPARE_LEASE_MS;
    const reserved = await this.send({
      verb: RESERVE,
      request: { verb: 'reserve', name, ...PROBE, forMs, now: true, issuedAt: Date.now() },
      holdsNothing: holdsNoReservation,
    });
    if (reserved.code === 'access-denied') return about('probe-placeholder', 'failed', [this.target], reserved.message);
    const isHeld = reserved.reservation?.state === 'held';
    const findings = this.finding('probe-placeholder', isHeld, 'its placeholders started, and run', reserved.message);
    if (isHeld) findings.push(...(await this.whileHeld().catch((error) => unknown('probe-memory', asFailure(error)))));
    // Released even after a failure, since the reservation may have been made all the same.
    const released = await this.send({ verb: RELEASE, request: { verb: 'release', name, issuedAt: Date.now() } });
    this.isReleased = released.outcome === 'done';
    const cleared = await this.afterRelease(released, isHeld).catch((error) =>
      unknown('probe-release', asFailure(error)),
    );
    return this.unlessDisturbed([...findings, ...cleared]);
  }

  private leftBehind(cause: Failure): Report {
    const { instanceId } = this.target;
    const release = commandLine(
      `ecs-hpc release ${DOCTORS_RESERVATION} --instance ${instanceId}`,
      this.session.selection,
    );
    const lease = formatDuration(this.patienceMs + SPARE_LEASE_MS);
    const fate = this.isReleased
      ? 'has been released'
      : `may be held; it ends by itself within ${lease}, or with ${release}`;
    const message = `${cause.message}; the probe's reservation "${DOCTORS_RESERVATION}" on ${instanceId} ${fate}`;
    const report = failureReport(new Failure(cause.code, message));
    const instances = this.session.tracker.results;
    return {
      ...report,
      json: { ...report.json, command: 'doctor', name: DOCTORS_RESERVATION, instances },
      leftBehind: message,
    };
  }

  private async whileHeld(): Promise<Finding[]> {
    const { ecs: before, node } = this.target;
    const published = String(node.reserved.memoryMiB + PROBE.memory);
    const read = ({ ecs = before, attributes }: Instance) => ({
      memory: before.remaining.memoryMiB - ecs.remaining.memoryMiB,
      cpu: before.remaining.cpuUnits - ecs.remaining.cpuUnits,
      attribute: attributes?.[ATTRIBUTES.reservedMemory],
    });
    const seen = read(
      await this.watch((instance) => {
        const { memory, cpu, attribute } = read(instance);
        return memory === MEMORY_IN_ALL && cpu === PROBE.cpu && attribute === published;
      }),
    );
    const counted = (resource: 'memory' | 'cpu', expected: number) =>
      this.finding(
        `probe-${resource}`,
        seen[resource] === expected,
        `ECS's remaining ${resource} fell by the ${formatAmount(resource, expected)} that StartTask's overrides asked for`,
        `${this.waited}, ECS counts ${formatAmount(resource, seen[resource])} for placeholders of ` +
          `${formatAmount(resource, expected)}; live ${resource} reservations do not keep tasks away here, so use standing ones`,
      );
    return [
      ...counted('memory', MEMORY_IN_ALL),
      ...counted('cpu', PROBE.cpu),
      ...this.finding(
        'probe-attributes',
        seen.attribute === published,
        `ECS shows the node's new ${ATTRIBUTES.reservedMemory}`,
        `${this.waited}, ${ATTRIBUTES.reservedMemory} is ${seen.attribute ?? 'absent'} and not ${published}; ` +
          "a fleet's status cannot be trusted, so see the node's problems in `ecs-hpc status`",
      ),
    ];
  }

  private async afterRelease(released: InstanceResult, wasHeld: boolean): Promise<Finding[]> {
    if (released.outcome !== 'done') {
      const message = `"${DOCTORS_RESERVATION}" may still be held, until its lease ends or you release it: ${released.message}`;
      return about('probe-release', 'failed', [this.target], message);
    }
    if (!wasHeld) return [];
    const { remaining, containerInstanceArn } = this.target.ecs;
    const isAsBefore = ({ ecs }: Instance) =>
      ecs?.containerInstanceArn === containerInstanceArn &&
      ecs.remaining.memoryMiB === remaining.memoryMiB &&
      ecs.remaining.cpuUnits === remaining.cpuUnits;
    return this.finding(
      'probe-release',
      isAsBefore(await this.watch(isAsBefore)),
      'the node stopped its placeholders, and ECS has all the room back, under the same registration',
      `${this.waited}, ECS does not show the room that the instance had before the probe`,
    );
  }

  /** ECS may place a task on the node at any time, and its figures then prove nothing. */
  private async unlessDisturbed(findings: Finding[]): Promise<Finding[]> {
    const isInDoubt = ({ check, verdict }: Finding) =>
      verdict === 'failed' && /^probe-(memory|cpu|release)$/.test(check);
    if (!findings.some(isInDoubt)) return findings;
    const [answer] = await askStatus(this.session, [this.target]);
    const status = answer?.reply?.status;
    if (!status?.tasks || status.reservations.some(({ name }) => name === DOCTORS_RESERVATION)) return findings;
    const why = `a task started on ${this.target.instanceId} meanwhile; probe again`;
    return findings.flatMap((finding) => (isInDoubt(finding) ? unknown(finding.check, why) : finding));
  }

  private get waited(): string {
    return `after ${formatDuration(this.patienceMs)}`;
  }

  private finding(check: Check, holds: boolean, ifSo: string, ifNot: string): Finding[] {
    return about(check, holds ? 'ok' : 'failed', [this.target], holds ? ifSo : ifNot);
  }

  private async send<V extends Verb>(order: Order<V>): Promise<InstanceResult> {
    const activity = `Probing ${this.target.instanceId} (${order.verb.name})`;
    const [answer] = await runDocument(this.session, [this.target], { ...order, activity });
    assert(answer, 'every target gets an answer');
    return resultOf(answer);
  }

  /** ECS's reads lag, so this gives the first that satisfies, or else the last. */
  private async watch(isSatisfied: (instance: Instance) => boolean): Promise<Instance> {
    const { target } = this;
    const { account } = this.session;
    this.session.terminal.progress(`Waiting for ECS's figures of ${target.instanceId}`);
    const giveUpAt = performance.now() + this.patienceMs;
    const pause = backOff(250, 5000);
    for (;;) {
      const [instance] = await findInstances(account, { ...account.selection, instanceIds: [target.instanceId] });
      if (!instance) throw new Error(`${target.instanceId} left the cluster`);
      if (isSatisfied(instance) || performance.now() > giveUpAt) return instance;
      await pause();
    }
  }
}
