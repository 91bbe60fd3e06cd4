import type { ImagesStatusPart } from '../../../lib/model/features/images';
import { type ImageStatus, imageSentences } from '../../../lib/model/features/images/status';
import type { ModulePorts } from '../../core/modules/ports';
import type { NodePart } from '../../core/node/part';
import type { Observation } from '../../core/node/ports';
import { Backoff, Retrier } from '../../platform/retrier';
import type { Prefetcher } from './prefetcher';

/** Long enough for ECS to have joined a pull of the same image, and within the minute that it waits for progress. */
const TASK_PATIENCE_MS = 30_000;
/** Over an hour or two, in which a later stack may still publish the image. Then the node makes no more calls. */
const TRIES = 9;
const PAUSE_MS = { first: 30_000, longest: 60 * 60_000 };

type Ports = Pick<ModulePorts, 'log' | 'now' | 'random' | 'wake'>;

/** Pulls what the boot has not, such as a deploy's new images. It has no problem and no lack: ECS can pull for itself. */
export class ImageReconciler implements NodePart<ImagesStatusPart> {
  private readonly failures = new Map<string, { count: number; backoff: Backoff }>();
  private readonly retrier: Retrier;
  private pendingSince = new Map<string, number>();
  private statuses: ImageStatus[];
  private isWorking = false;

  constructor(
    private readonly ports: Ports,
    private readonly prefetcher: Pick<Prefetcher, 'statuses' | 'stale' | 'giveWay' | 'prefetch' | 'remove'>,
  ) {
    this.retrier = new Retrier(ports, 'prefetch images');
    this.statuses = prefetcher.statuses();
  }

  get status(): ImagesStatusPart {
    return this.statuses.length > 0 ? { images: this.statuses } : {};
  }

  async reconcile(observation: Observation | undefined): Promise<boolean> {
    await this.retrier.attempt(() => {
      this.readStatuses();
      if (observation) this.watchTasks(observation);
    });
    // Until the ECS agent answers, the boot's own pulls are under way. A task that is starting goes first.
    if (observation && this.pendingSince.size === 0 && !this.isWorking) this.startNext();
    return false;
  }

  private readStatuses(): void {
    const before = this.statuses;
    this.statuses = this.prefetcher.statuses();
    const news = this.statuses.filter(({ state }, index) => state !== before[index]?.state && state !== 'pulling');
    for (const sentence of imageSentences(news)) this.ports.log.info(sentence);
  }

  private watchTasks({ tasks }: Observation): void {
    const now = this.ports.now();
    const pending = tasks.filter(({ phase }) => phase === 'pending');
    this.pendingSince = new Map(pending.map(({ arn }) => [arn, this.pendingSince.get(arn) ?? now]));
    this.prefetcher.giveWay([...this.pendingSince.values()].some((since) => now - since >= TASK_PATIENCE_MS));
  }

  private startNext(): void {
    const [stale] = this.prefetcher.stale();
    const next = this.statuses.find((each) => this.isDue(each))?.image;
    const step = stale ? () => this.prefetcher.remove(stale) : next && (() => this.pull(next));
    if (!step) return;
    this.isWorking = true;
    void this.retrier.attempt(step).finally(() => {
      this.isWorking = false;
    });
  }

  /** One that is `pulling` may be so only because its process has ended. The lock tells. */
  private isDue({ image, state }: ImageStatus): boolean {
    const failure = this.failures.get(image);
    return state !== 'pulled' && state !== 'skipped' && (!failure || (failure.count < TRIES && failure.backoff.isOver));
  }

  private async pull(image: string): Promise<void> {
    const status = await this.prefetcher.prefetch(image);
    if (!status) return;
    if (status.state === 'failed') {
      const { count = 0, backoff = new Backoff(this.ports, PAUSE_MS.first, PAUSE_MS.longest) } =
        this.failures.get(image) ?? {};
      backoff.extend();
      this.failures.set(image, { count: count + 1, backoff });
    }
    this.ports.wake();
  }
}
