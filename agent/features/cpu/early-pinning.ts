import type { Cpuset } from '../../platform/docker/types';
import type { ManagedContainer } from './managed-container';
import type { Cgroups } from './ports';

/** A fraction of the time that runc takes between making a cgroup and running the container's command. */
const POLL_MS = 2;
const GIVE_UP_MS = 30_000;

/**
 * Puts a cpuset into effect while Docker's update is still on its way.
 *
 * Docker locks a container while it starts it, so an update that comes a moment after `start` takes effect only once
 * the command runs, and has sized its thread pools. The cgroup exists well before that, and can be written. The update
 * must still follow: Docker and systemd would each put their own record back.
 */
export class EarlyPinning {
  private readonly awaited = new Map<string, { container: ManagedContainer; cpuset: Cpuset; until: number }>();
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly cgroups: Cgroups,
    private readonly now: () => number,
  ) {}

  begin(container: ManagedContainer, cpuset: Cpuset): void {
    this.cgroups.write(container, cpuset);
    this.end(container.id);
    if (container.phase !== 'created') return;
    this.awaited.set(container.id, { container, cpuset, until: this.now() + GIVE_UP_MS });
    this.timer ??= setInterval(() => this.poll(), POLL_MS).unref();
  }

  end(id: string): void {
    this.awaited.delete(id);
    if (this.awaited.size > 0) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }

  /** One write is not enough: runc fills a new cgroup v1 from its parent, perhaps just after us. */
  private poll(): void {
    for (const { container, cpuset, until } of this.awaited.values()) {
      if (this.now() < until) this.cgroups.write(container, cpuset);
      else this.end(container.id);
    }
  }
}
