import { promises as dns, type LookupAddress } from 'node:dns';

const ASK_EVERY_MS = 1000;
const KEEP_MS = 60_000;
/** Node tries them one after another, so a long list would only delay a failure. */
const TRIES_PER_FAMILY = 2;

/** Spreads connections over a host's addresses. Each answer for S3 has only a few of them, so they are collected. */
export class Addresses {
  private readonly known = new Map<string, LookupAddress & { seenAt: number }>();
  private asking?: Promise<void>;
  private askedAt = Number.NEGATIVE_INFINITY;
  /** So that threads do not all begin with the same one. */
  private turn = Math.floor(Math.random() * 1000);

  constructor(
    private readonly host: string,
    private readonly resolve = (name: string) => dns.lookup(name, { all: true }),
    private readonly now = () => performance.now(),
  ) {}

  /** What the next connection should try, in order. */
  async next(): Promise<LookupAddress[]> {
    if (this.now() - this.askedAt >= ASK_EVERY_MS) this.asking ??= this.ask().finally(() => (this.asking = undefined));
    await this.asking;
    const turn = this.turn++;
    const all = [...this.known.values()];
    return [...new Set(all.map(({ family }) => family))].flatMap((family) => {
      const own = all.filter((each) => each.family === family).map(({ address }) => ({ address, family }));
      return [...own.slice(turn % own.length), ...own.slice(0, turn % own.length)].slice(0, TRIES_PER_FAMILY);
    });
  }

  private async ask(): Promise<void> {
    const answer = await this.resolve(this.host);
    this.askedAt = this.now();
    for (const each of answer) this.known.set(each.address, { ...each, seenAt: this.askedAt });
    for (const { address, seenAt } of this.known.values()) {
      if (this.askedAt - seenAt > KEEP_MS) this.known.delete(address);
    }
  }
}
