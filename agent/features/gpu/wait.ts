import { formatDuration } from '../../../lib/model/quantities';
import type { DeviceNodes, Nvidia } from './host/nvidia';
import { NO_FABRIC_MANAGER } from './plan';
import { faultsOfLook, type Look } from './smi-output';

/** Listing /dev costs microseconds and, unlike a watch, needs no folder to exist yet. */
const TICK_MS = 20;
const EAGER = { pauseMs: 40, forMs: 30_000 };
/** A driver's first answer can take many seconds, so a look that runs out of time gives the next one longer. */
const LOOK_TIMEOUT_MS = { least: 5000, first: 10_000, most: 60_000 };

export interface WaitOptions {
  readonly expected: number;
  readonly attempts: number;
  readonly intervalMs: number;
  /** Rounds repeat until then. @default one round */
  readonly timeoutMs?: number;
}

export interface Readiness {
  /** The PCI addresses of the GPUs that work. */
  readonly working: readonly string[];
  readonly found: number;
  /** Why they are not ready. */
  readonly obstacle?: string;
}

export interface WaitPorts {
  readonly nvidia: Pick<Nvidia, 'deviceNodes' | 'look' | 'lacksFabricManager'>;
  log(line: string): void;
}

/**
 * Nothing announces that a driver has begun to answer, so it is asked: eagerly while that is likely to be soon,
 * then ever more rarely. With a device node missing, the answer only serves the log.
 */
function pauseBetweenLooks(hasAllNodes: boolean, sinceNodesChangedMs: number, intervalMs: number): number {
  if (!hasAllNodes) return intervalMs;
  return Math.min(intervalMs, Math.max(EAGER.pauseMs, (sinceNodesChangedMs - EAGER.forMs) / 100));
}

/** Follows the GPUs' way to readiness. It runs `nvidia-smi` aside, so that a hung one stops no clock. */
class Progress {
  readiness: Readiness = { working: [], found: 0, obstacle: 'nvidia-smi has not answered yet' };
  hasLooked = false;
  looking?: Promise<void>;
  private nodes: DeviceNodes = { gpus: -1, control: false };
  private nodesChangedAt = 0;
  private nextLookAt = 0;
  private lookTimeoutMs = LOOK_TIMEOUT_MS.first;

  constructor(
    private readonly nvidia: WaitPorts['nvidia'],
    private readonly options: WaitOptions,
    private readonly deadline: number,
  ) {}

  /** Starts a look if one is due. */
  advance(force = false): void {
    if (this.looking) return;
    const now = performance.now();
    const nodes = this.nvidia.deviceNodes();
    const changed = nodes.gpus !== this.nodes.gpus || nodes.control !== this.nodes.control;
    if (changed) [this.nodes, this.nodesChangedAt] = [nodes, now];
    if (!changed && !force && now < this.nextLookAt) return;

    const { expected, intervalMs } = this.options;
    this.looking = this.look(Math.min(this.lookTimeoutMs, Math.max(this.deadline - now, LOOK_TIMEOUT_MS.least))).then(
      (readiness) => {
        const end = performance.now();
        this.nextLookAt = end + pauseBetweenLooks(nodes.gpus >= expected, end - this.nodesChangedAt, intervalMs);
        this.readiness = readiness;
        this.hasLooked = true;
        this.looking = undefined;
      },
    );
  }

  private async look(timeoutMs: number): Promise<Readiness> {
    const { expected } = this.options;
    const { gpus, control } = this.nodes;
    const tooFewNodes = gpus < expected ? `/dev has ${gpus} of ${expected} GPU device nodes` : undefined;
    // nvidia-smi would load a driver itself, while the image may still be choosing and building one.
    if (gpus === 0 && !control) return { working: [], found: 0, obstacle: tooFewNodes };

    const look = await this.nvidia.look(timeoutMs);
    const [fault] = faultsOfLook(look, expected);
    if (fault?.code === 'hung') this.lookTimeoutMs = Math.min(this.lookTimeoutMs * 2, LOOK_TIMEOUT_MS.most);
    const counts = { working: look.working, found: Math.min(gpus, look.working.length) };
    return { ...counts, obstacle: tooFewNodes ?? fault?.message ?? (await this.obstacleOfFabric(look)) };
  }

  private async obstacleOfFabric({ reportsFabric }: Look): Promise<string | undefined> {
    const lacksManager = await this.nvidia.lacksFabricManager();
    if (lacksManager !== undefined) return lacksManager ? NO_FABRIC_MANAGER : undefined;
    // Without systemd's word, only the GPUs' own shows that the fabric is up.
    return reportsFabric ? undefined : 'systemctl did not say whether nvidia-fabricmanager is active';
  }
}

/** Resolves after a tick, or as soon as `early` does. */
function tick(early: Promise<void> | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, TICK_MS);
    early?.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Waits until `expected` GPUs are ready. An attempt lasts one interval, and ends the moment that they are. */
export async function waitForGpus(
  { nvidia, log }: WaitPorts,
  options: WaitOptions,
): Promise<Readiness & { readonly waitedMs: number }> {
  const { expected, attempts, intervalMs, timeoutMs = attempts * intervalMs } = options;
  if (expected === 0) return { working: [], found: 0, waitedMs: 0 };

  const start = performance.now();
  const elapsed = () => Math.round(performance.now() - start);
  const progress = new Progress(nvidia, options, start + timeoutMs);
  const state = () => {
    const { found, obstacle } = progress.readiness;
    return `${found} of ${expected} GPUs ready after ${formatDuration(elapsed())}${obstacle ? `: ${obstacle}` : ''}`;
  };
  let logged = 0;
  const logAttempt = (index: number) => {
    const round = index < attempts ? '' : `round ${Math.floor(index / attempts) + 1}, `;
    const next = progress.readiness.obstacle ? `; waiting up to ${formatDuration(intervalMs)}` : '';
    log(`${round}attempt ${(index % attempts) + 1} of ${attempts}: ${state()}${next}`);
    logged = index + 1;
  };
  const currentAttempt = () => Math.floor(Math.min(elapsed(), timeoutMs - 1) / intervalMs);

  while (progress.readiness.obstacle && elapsed() < timeoutMs) {
    progress.advance();
    await tick(progress.looking);
    // The first line waits for the first look, unless that takes the whole attempt.
    const due = progress.readiness.obstacle && (progress.hasLooked || elapsed() >= intervalMs);
    while (due && logged <= currentAttempt()) logAttempt(logged);
  }
  if (progress.readiness.obstacle) {
    progress.advance(true);
    await progress.looking;
  }
  if (progress.readiness.obstacle) log(`gave up: ${state()}`);
  else logAttempt(currentAttempt());
  return { ...progress.readiness, waitedMs: elapsed() };
}
