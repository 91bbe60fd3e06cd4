import { Budget } from '../../agent/core/leaving/budget';
import { PAGE_SIZE, type Roll, STALE_READS_MS } from '../../agent/core/leaving/budget-plan';
import type { LeavingMark } from '../../lib/model/leaving';
import { seeded } from '../unit/agent/fleet/seeded';
import { specWith } from '../unit/agent/spec';

/*
 * Every node of a busy capacity meets the same software fault within a minute, and asks its real `Budget` for a place.
 * ECS is a table of marks here, whose reads are a minute stale and are counted by the page. Jobs run for eight hours
 * more after a drain, and a replacement joins ten minutes after that.
 */

const MINUTE = 60_000;
const TICK_MS = 10_000;
const JOB_MS = 8 * 60 * MINUTE;
const BOOT_MS = 10 * MINUTE;
const LONGEST_MS = 5 * 24 * 60 * MINUTE;

interface Slot {
  readonly arn: string;
  readonly faultAt: number;
  mark: LeavingMark;
  drainedAt?: number;
  isReplaced?: boolean;
}

export interface Herd {
  /** The most nodes that were out at once, over the group's size. */
  readonly share: number;
  /** ECS reads a second, in the busiest ten minutes. */
  readonly readsPerSecond: number;
  /** Until the last node had been replaced, or the run was cut off after five days. */
  readonly hours: number;
}

export async function herd({ size = 2400, maxUnavailablePercent = 20 } = {}): Promise<Herd> {
  const random = seeded(1);
  let now = 0;
  const reads = new Map<number, number>();
  const read = (items: number) => {
    const period = Math.floor(now / (10 * MINUTE));
    reads.set(period, (reads.get(period) ?? 0) + Math.max(1, Math.ceil(items / PAGE_SIZE)));
  };
  const views: (Roll & { waiting: string[] })[] = [];
  const ports = {
    spec: specWith({ leaving: { maxUnavailablePercent } }),
    spareAttributes: 1,
    log: { info() {}, warn() {}, flush: async () => {} },
    now: () => now,
    random,
    instance: { group: { describe: async () => ({ min: size, max: size, desired: size, launchesOtherwise: false }) } },
    ecs: {
      async callRoll() {
        const { inService, claiming, draining } = views[0];
        for (const { length } of [inService, claiming, draining]) read(length);
        return views[0];
      },
      async countUpToPage(which: 'waiting' | 'draining') {
        read(1);
        return Math.min(views[0][which].length, PAGE_SIZE);
      },
    },
  };
  const slots = Array.from(
    { length: size },
    (_, at): Slot => ({ arn: `${at}`, faultAt: random() * MINUTE, mark: 'no' }),
  );
  const asking = new Map(slots.map((slot) => [slot, new Budget(ports, () => slot.mark)]));

  let mostOut = 0;
  for (; now < LONGEST_MS && slots.some(({ isReplaced }) => !isReplaced); now += TICK_MS) {
    const view = { inService: [], claiming: [], draining: [], waiting: [] };
    for (const slot of slots) {
      const { arn, mark, drainedAt } = slot;
      slot.isReplaced = now >= drainedAt + JOB_MS + BOOT_MS;
      if (slot.isReplaced) view.inService.push(`new-${arn}`);
      else if (drainedAt === undefined) view[mark === 'claimed' ? 'claiming' : 'inService'].push(arn);
      else if (now < drainedAt + JOB_MS) view.draining.push(arn);
      if (mark === 'waiting') view.waiting.push(arn);
    }
    views.push(view);
    if (views.length > STALE_READS_MS / TICK_MS) views.shift();

    for (const [slot, budget] of asking) {
      if (now < slot.faultAt) continue;
      const mayLeave = await budget.ask(slot.arn);
      slot.mark = mayLeave ? 'yes' : budget.mark;
      if (!mayLeave) continue;
      slot.drainedAt = now;
      asking.delete(slot);
    }
    const out = slots.filter(({ drainedAt, isReplaced }) => drainedAt !== undefined && !isReplaced);
    mostOut = Math.max(mostOut, out.length);
  }
  return { share: mostOut / size, readsPerSecond: Math.max(...reads.values()) / 600, hours: now / (60 * MINUTE) };
}
