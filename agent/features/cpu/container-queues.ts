/**
 * A queue for each container. Its calls to Docker run in order, and never behind another container's,
 * which Docker holds up for as long as that one takes to start.
 */
export class ContainerQueues {
  private readonly tails = new Map<string, Promise<unknown>>();

  run(id: string, step: () => Promise<void>): Promise<void> {
    const result = (this.tails.get(id) ?? Promise.resolve()).then(step);
    const tail: Promise<unknown> = result
      .catch(() => undefined)
      .then(() => this.tails.get(id) === tail && this.tails.delete(id));
    this.tails.set(id, tail);
    return result;
  }
}
