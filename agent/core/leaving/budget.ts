import { DEFAULT_MAX_UNAVAILABLE_PERCENT, type LeavingMark } from '../../../lib/model/leaving';
import { ATTRIBUTES, MAX_ATTRIBUTES } from '../../../lib/model/names';
import { Retrier } from '../../platform/retrier';
import type { Ecs, Instance, NodeContext } from '../node/ports';
import {
  type Count,
  count,
  describeCount,
  PAGE_SIZE,
  STALE_READS_MS,
  spreadOfCounts,
  spreadOfReads,
} from './budget-plan';

/** Nodes that meet the same fault at once are seldom closer than ECS's usual lag after this. */
const FIRST_SPREAD_MS = 10_000;
/** Until the others have met a shared fault and are seen waiting, each node would take itself to be alone. */
const CROWD_GATHERS_MS = 2 * STALE_READS_MS;
const WHILE_FULL_MS = 2 * 60_000;
const WHILE_CONTENDED_MS = 20_000;
/** Time for a rival to wait, count and back off, and for that to be seen. */
const LONGEST_CLAIM_MS = 4 * STALE_READS_MS;

export interface BudgetPorts extends Pick<NodeContext, 'spec' | 'spareAttributes' | 'log' | 'now' | 'random'> {
  readonly ecs: Pick<Ecs, 'callRoll' | 'countUpToPage'>;
  readonly instance: { readonly group: Pick<Instance['group'], 'describe'> };
}

/** A wish is not stored. A new daemon publishes that it has no claim, and begins again. */
interface Wish {
  nextAt: number;
  size?: number;
  /** How many nodes may be waiting, which sets the pace. */
  crowd?: number;
  claim?: { publishedAt?: number };
  counted?: Count;
}

/** Gets this node a place among those that may be out at once. `budget-plan.ts` says why that is safe. */
export class Budget {
  private readonly counting: Retrier;
  private wish?: Wish;

  /** @param published the value of `hpc.leaving` that ECS is known to have */
  constructor(
    private readonly ports: BudgetPorts,
    private readonly published: () => string | undefined,
  ) {
    this.counting = new Retrier(ports, 'count the nodes that are out');
  }

  get hasAttribute(): boolean {
    return this.ports.spareAttributes >= 1;
  }

  get mark(): Extract<LeavingMark, 'waiting' | 'claimed'> | undefined {
    return this.wish && (this.wish.claim ? 'claimed' : 'waiting');
  }

  /** Why the node may not leave yet. */
  get obstacle(): string {
    if (!this.hasAttribute) {
      return `all ${MAX_ATTRIBUTES} of its attributes are taken, and the budget needs ${ATTRIBUTES.leaving}; retire it`;
    }
    const counted = this.wish?.counted;
    return this.counting.error ?? (counted ? describeCount(counted) : 'it has yet to count the nodes that are out');
  }

  withdraw(): void {
    this.wish = undefined;
    this.counting.reset();
  }

  /** Call it in each pass while the node wants to leave. After a yes the node must go on counting as out. */
  async ask(self: string): Promise<boolean> {
    const { now, random } = this.ports;
    if (!this.hasAttribute) return false;
    this.wish ??= { nextAt: now() + random() * FIRST_SPREAD_MS };
    const { wish } = this;
    if (wish.claim) return this.confirm(self, wish, wish.claim);
    if (now() < wish.nextAt) return false;
    // Also after a failure: a count is too many calls to repeat at once.
    this.pause(wish);
    await this.counting.attempt(() => this.approach(self, wish));
    return false;
  }

  /** Learns how many may be asking, each time with a call that all of them can afford, and then looks for room. */
  private async approach(self: string, wish: Wish): Promise<void> {
    const { instance, now, random } = this.ports;
    if (wish.size === undefined) {
      wish.size = (await instance.group.describe()).desired;
      const gathering = wish.size > PAGE_SIZE ? CROWD_GATHERS_MS : 0;
      wish.nextAt = now() + gathering + random() * spreadOfReads(wish.size);
    } else if (wish.crowd === undefined) {
      wish.crowd = await this.measureCrowd(wish.size);
      wish.nextAt = now() + random() * spreadOfCounts(wish.crowd, wish.size);
    } else if ((await this.count(self, wish)) === 'fits') {
      wish.claim = {};
    } else {
      wish.crowd = await this.measureCrowd(wish.size);
      this.pause(wish);
    }
  }

  private async confirm(self: string, wish: Wish, claim: NonNullable<Wish['claim']>): Promise<boolean> {
    const { now } = this.ports;
    if (claim.publishedAt === undefined) {
      if (this.published() !== 'claimed') return false;
      claim.publishedAt = now();
      wish.nextAt = now() + STALE_READS_MS;
    }
    if (now() < wish.nextAt) return false;
    const hasCounted = await this.counting.attempt(() => this.count(self, wish));
    const verdict = hasCounted ? wish.counted?.verdict : undefined;
    if (verdict === 'fits') return true;
    if ((verdict === 'first' || !hasCounted) && now() - claim.publishedAt < LONGEST_CLAIM_MS) {
      wish.nextAt = now() + WHILE_CONTENDED_MS * Math.max(1, (wish.size ?? 0) / (10 * PAGE_SIZE));
    } else {
      wish.claim = undefined;
      this.pause(wish);
    }
    return false;
  }

  private async count(self: string, wish: Wish): Promise<Count['verdict']> {
    const { instance, ecs, spec } = this.ports;
    // The size first: an idle node that has lowered it has by then been draining for longer than reads lag.
    wish.size = (await instance.group.describe()).desired;
    const percent = spec.leaving?.maxUnavailablePercent ?? DEFAULT_MAX_UNAVAILABLE_PERCENT;
    wish.counted = count(self, await ecs.callRoll(), wish.size, percent);
    return wish.counted.verdict;
  }

  private async measureCrowd(size: number): Promise<number> {
    if (size <= PAGE_SIZE) return size;
    const waiting = await this.ports.ecs.countUpToPage('waiting');
    return waiting < PAGE_SIZE ? waiting : size;
  }

  private pause(wish: Wish): void {
    const { now, random } = this.ports;
    const { size = 0, crowd } = wish;
    const spread = crowd === undefined ? spreadOfReads(size) : spreadOfCounts(crowd, size);
    wish.nextAt = now() + Math.max(WHILE_FULL_MS, spread) * (0.5 + random());
  }
}
