import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { GIB, MINUTE, SimulatedNode } from '../simulated-node';
import { step } from './history';

/* Random histories in which a node may leave, judged by what runs on it at the moment that it does. */

const HOUR = 60 * MINUTE;

export const leavingHistories = fc.record({
  spec: fc.record({
    onStartupFailure: fc.constantFrom('replace', 'replace', 'keep'),
    reservations: fc.constantFrom([], [{ name: 'monitoring', memory: GIB, cpu: 512 }]),
  }),
  steps: fc.array(
    fc.oneof(
      step(10, 'wait', { ms: fc.constantFrom(1000, 10_000, 3 * MINUTE, 20 * MINUTE, 2 * HOUR) }),
      step(5, 'queueJob'),
      step(1, 'endJob'),
      step(1, 'reserve'),
      step(3, 'ecsAgent', { down: fc.boolean() }),
      step(1, 'docker', { down: fc.boolean() }),
      step(2, 'ecsApi', { down: fc.boolean() }),
      step(1, 'diskFull', { full: fc.boolean() }),
      step(2, 'restart'),
      step(1, 'crash', { after: fc.nat(6) }),
      step(3, 'loseState', { runToo: fc.boolean() }),
      step(1, 'reboot'),
      step(2, 'stepClock', { byMs: fc.constantFrom(-72 * HOUR, -HOUR, HOUR, 72 * HOUR) }),
      step(1, 'retire', { deadlineMs: fc.constantFrom(undefined, 0, HOUR), replace: fc.boolean() }),
      step(1, 'gpuFault'),
    ),
    { minLength: 5, maxLength: 30, size: 'max' },
  ),
});

export class LeavingHistory {
  readonly node: SimulatedNode;
  /** Until when the jobs of this boot may run on, by the true time. */
  private deadline = Number.POSITIVE_INFINITY;
  private mustBeReplaced = false;
  /** Thrown from inside a pass, they would be taken for failed calls. */
  private readonly violations: string[] = [];

  constructor(options) {
    this.node = new SimulatedNode(options);
    this.node.beforeStop = () => this.checkDeadline('stopped');
    this.node.beforeTermination = ({ replace }) => {
      if (this.mustBeReplaced && !replace) this.violations.push('the replacement was dropped');
      if (this.jobs.length === 0) return;
      if (this.node.instance.status !== 'DRAINING') this.violations.push('promise 8: terminated undrained, with work');
      this.checkDeadline('terminated');
    };
  }

  async play(steps): Promise<void> {
    const { node } = this;
    for (const each of steps) if (node.terminations.length === 0) await this[each.kind](each);

    // A node that is to leave does leave, once all is well again.
    for (const part of ['ecsAgent', 'docker', 'ecsApi']) this[part]({ down: false });
    node.crashAfter = Number.POSITIVE_INFINITY;
    const { retirement } = node.agent.context.store.state;
    if (retirement) {
      await this.wait({ ms: 10 * MINUTE });
      await this.wait({ ms: Math.max(0, retirement.deadline - node.agent.context.now()) });
      await this.wait({ ms: 20 * MINUTE });
      assert(node.terminations.length > 0, 'a retiring node never left');
    }
    assert.deepEqual(this.violations, []);
  }

  async wait({ ms }) {
    const { node } = this;
    for (let passes = 0; passes < 6 && node.terminations.length === 0; passes++) {
      node.time += Math.ceil(ms / 6);
      if (!node.ecsAgentDown) node.ecs.settle();
      await node.agent.pass();
      // The node's own verdicts on a missing standing placeholder give tasks the whole drainTimeout.
      const reason = node.agent.context.store.state.retirement?.reason ?? '';
      if (/placeholder/.test(reason)) this.allow(node.spec.drainTimeoutMs);
      node.revive();
    }
  }

  queueJob() {
    this.node.queueJob(GIB);
  }

  endJob() {
    const [job] = this.jobs;
    if (job) this.node.ecs.containerExited(job.arn);
  }

  reserve() {
    this.node.submit({ verb: 'reserve', name: 'cache', memory: 2 * GIB, cpu: 0 });
  }

  ecsAgent({ down }) {
    this.node.ecsAgentDown = down;
    this.node.ecs.setAgentConnected(this.node.arn, !down);
  }

  docker({ down }) {
    this.node.dockerDown = down;
  }

  ecsApi({ down }) {
    this.node.fault = () => (down ? 'throttle' : undefined);
  }

  diskFull({ full }) {
    this.node.diskFull = full;
  }

  restart() {
    this.node.restart();
  }

  crash({ after }) {
    this.node.crashAfter = after;
  }

  loseState({ runToo }) {
    this.node.loseState({ runToo });
    this.mustBeReplaced = false;
  }

  reboot() {
    // No clock is steady across a reboot, and no job outlives one.
    if (this.deadline !== Number.POSITIVE_INFINITY) this.deadline = 0;
    this.node.reboot();
  }

  stepClock({ byMs }) {
    this.node.wallClockAheadMs += byMs;
  }

  retire({ deadlineMs, replace }) {
    this.allow(deadlineMs ?? this.node.spec.drainTimeoutMs);
    const { isFinal } = this.node.submit({ verb: 'retire', deadlineMs, replace });
    this.mustBeReplaced ||= replace && !isFinal;
  }

  gpuFault() {
    const { agent } = this.node;
    this.allow(HOUR);
    agent.membership.reportFault({
      reason: 'a GPU failed',
      deadline: agent.context.now() + HOUR,
      onceJoined: 'retire',
    });
  }

  private allow(ms: number): void {
    this.deadline = Math.min(this.deadline, this.node.time + ms);
  }

  private get jobs() {
    const { ecs, arn } = this.node;
    // ECS hears of an exit only from a connected agent.
    return ecs
      .tasksOn(arn)
      .filter((task) => task.family === 'job' && task.lastStatus === 'RUNNING' && task.exitCode === undefined);
  }

  private checkDeadline(what: string): void {
    if (this.jobs.length > 0 && this.node.time < this.deadline) {
      this.violations.push(`promise 8: a job was ${what} before any deadline`);
    }
  }
}
