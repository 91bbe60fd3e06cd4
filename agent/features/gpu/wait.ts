import { formatDuration } from '../../../lib/model/quantities';
import type { DeviceNodes, Nvidia } from './host/nvidia';
import { NO_FABRIC_MANAGER } from './plan';
import { faultsOfSample, type GpuSample } from './smi-output';

/** Listing /dev costs microseconds and, unlike a watch, needs no folder to exist yet. */
const TICK_MS = 20;
/** How often the driver is asked just after the device nodes have changed, and for how long. */
const EAGER = { pauseMs: 40, forMs: 30_000 };
/** A driver's first answer can take many seconds, so a sample that runs out of time gives the next one longer. */
const SAMPLE_TIMEOUT_MS = { least: 5000, first: 10_000, most: 60_000 };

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
  readonly nvidia: Pick<Nvidia, 'deviceNodes' | 'sample' | 'lacksFabricManager'>;
  log(line: string): void;
  /** Ends the wait, which then throws. */
  readonly signal?: AbortSignal;
}

/**
 * Nothing announces that a driver has begun to answer, so it is asked: eagerly while that is likely to be soon,
 * then ever more rarely. With a device node missing, the answer only serves the log.
 */
function pauseBetweenSamples(hasAllNodes: boolean, sinceNodesChangedMs: number, intervalMs: number): number {
  if (!hasAllNodes) return intervalMs;
  return Math.min(intervalMs, Math.max(EAGER.pauseMs, (sinceNodesChangedMs - EAGER.forMs) / 100));
}

/** Polls the GPUs until they are ready. `nvidia-smi` runs in the background, so that a hung one delays no deadline. */
class ReadinessPoller {
  readiness: Readiness = { working: [], found: 0, obstacle: 'nvidia-smi has not answered yet' };
  hasSampled = false;
  sampling?: Promise<void>;
  private nodes: DeviceNodes = { gpus: -1, control: false };
  private nodesChangedAt = 0;
  private nextSampleAt = 0;
  private sampleTimeoutMs = SAMPLE_TIMEOUT_MS.first;

  constructor(
    private readonly nvidia: WaitPorts['nvidia'],
    private readonly options: WaitOptions,
    private readonly deadline: number,
  ) {}

  /** Starts a sample if one is due. */
  advance(force = false): void {
    if (this.sampling) return;
    const now = performance.now();
    const nodes = this.nvidia.deviceNodes();
    const changed = nodes.gpus !== this.nodes.gpus || nodes.control !== this.nodes.control;
    if (changed) [this.nodes, this.nodesChangedAt] = [nodes, now];
    if (!changed && !force && now < this.nextSampleAt) return;

    const { expected, intervalMs } = this.options;
    this.sampling = this.sample(
      Math.min(this.sampleTimeoutMs, Math.max(this.deadline - now, SAMPLE_TIMEOUT_MS.least)),
    ).then((readiness) => {
      const end = performance.now();
      this.nextSampleAt = end + pauseBetweenSamples(nodes.gpus >= expected, end - this.nodesChangedAt, intervalMs);
      this.readiness = readiness;
      this.hasSampled = true;
      this.sampling = undefined;
    });
  }

  private async sample(timeoutMs: number): Promise<Readiness> {
    const { expected } = this.options;
    const { gpus, control } = this.nodes;
    const tooFewNodes = gpus < expected ? `/dev has ${gpus} of ${expected} GPU device nodes` : undefined;
    // nvidia-smi would load a driver itself, while the image may still be choosing and building one.
    if (gpus === 0 && !control) return { working: [], found: 0, obstacle: tooFewNodes };

    const sample = await this.nvidia.sample(timeoutMs);
    const [fault] = faultsOfSample(sample, expected);
    if (fault?.code === 'hung') this.sampleTimeoutMs = Math.min(this.sampleTimeoutMs * 2, SAMPLE_TIMEOUT_MS.most);
    const counts = { working: sample.working, found: Math.min(gpus, sample.working.length) };
    return { ...counts, obstacle: tooFewNodes ?? fault?.message ?? (await this.obstacleOfFabric(sample)) };
  }

  private async obstacleOfFabric({ reportsFabric }: GpuSample): Promise<string | undefined> {
    const lacksManager = await this.nvidia.lacksFabricManager();
    if (lacksManager !== undefined) return lacksManager ? NO_FABRIC_MANAGER : undefined;
    // systemd gave no answer, so only the GPUs' own report can show that the fabric is up.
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
  { nvidia, log, signal }: WaitPorts,
  options: WaitOptions,
): Promise<Readiness & { readonly waitedMs: number }> {
  const { expected, attempts, intervalMs, timeoutMs = attempts * intervalMs } = options;
  if (expected === 0) return { working: [], found: 0, waitedMs: 0 };

  const start = performance.now();
  const elapsed = () => Math.round(performance.now() - start);
  const poller = new ReadinessPoller(nvidia, options, start + timeoutMs);
  const state = () => {
    const { found, obstacle } = poller.readiness;
    return `${found} of ${expected} GPUs ready after ${formatDuration(elapsed())}${obstacle ? `: ${obstacle}` : ''}`;
  };
  let logged = 0;
  const logAttempt = (index: number) => {
    const round = index < attempts ? '' : `round ${Math.floor(index / attempts) + 1}, `;
    const next = poller.readiness.obstacle ? `; waiting up to ${formatDuration(intervalMs)}` : '';
    log(`${round}attempt ${(index % attempts) + 1} of ${attempts}: ${state()}${next}`);
    logged = index + 1;
  };
  const currentAttempt = () => Math.floor(Math.min(elapsed(), timeoutMs - 1) / intervalMs);

  while (poller.readiness.obstacle && elapsed() < timeoutMs) {
    poller.advance();
    await tick(poller.sampling);
    signal?.throwIfAborted();
    // The first line waits for the first sample, unless that takes the whole attempt.
    const due = poller.readiness.obstacle && (poller.hasSampled || elapsed() >= intervalMs);
    while (due && logged <= currentAttempt()) logAttempt(logged);
  }
  if (poller.readiness.obstacle) {
    poller.advance(true);
    await poller.sampling;
  }
  if (poller.readiness.obstacle) log(`gave up: ${state()}`);
  else logAttempt(currentAttempt());
  return { ...poller.readiness, waitedMs: elapsed() };
}
