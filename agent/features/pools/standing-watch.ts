/** A node that has just joined is given tasks along with its placeholders, and they must find their pools. */
const FIRST_PLACEMENT_MS = 2 * 60_000;

/** Gives the placeholders of standing pools time to arrive, before a pool is withheld for lack of them. */
export class StandingWatch {
  private expectedBy?: number;
  private readonly arrived = new Set<string>();

  /** For each observation, from the first one on. */
  isArriving(name: string, isWhole: boolean, now: number): boolean {
    this.expectedBy ??= now + FIRST_PLACEMENT_MS;
    if (isWhole) this.arrived.add(name);
    return !this.arrived.has(name) && now < this.expectedBy;
  }
}
