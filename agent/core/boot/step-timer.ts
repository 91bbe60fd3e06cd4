import type { BootStepStatus } from '../../../lib/model/protocol';
import type { BootRecord } from '../../platform/boot-record';
import { describeError } from '../../platform/errors';
import { type StepsRecord, sincePowerOnMs } from './records';

const MAX_DETAIL_LENGTH = 500;

/** Times the steps of this process, and records each beginning and end. */
export class StepTimer {
  private readonly steps: BootStepStatus[] = [];

  constructor(private readonly record: Pick<BootRecord<StepsRecord>, 'write'>) {}

  get running(): string[] {
    return this.steps.filter(({ outcome }) => outcome === 'running').map(({ name }) => name);
  }

  async time<T>(name: string, work: () => T | Promise<T>): Promise<T> {
    const index = this.steps.length;
    const step = { name, startMs: sincePowerOnMs() };
    this.note(index, { ...step, outcome: 'running' });
    try {
      const result = await work();
      this.note(index, { ...step, endMs: sincePowerOnMs(), outcome: 'done' });
      return result;
    } catch (error) {
      const detail = describeError(error).slice(0, MAX_DETAIL_LENGTH);
      this.note(index, { ...step, endMs: sincePowerOnMs(), outcome: 'failed', detail });
      throw error;
    }
  }

  private note(index: number, step: BootStepStatus): void {
    this.steps[index] = step;
    try {
      this.record.write({ pid: process.pid, steps: this.steps });
    } catch {
      // A timeline is not worth a node.
    }
  }
}
