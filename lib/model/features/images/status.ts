import { formatDuration } from '../../quantities';

/** How the prefetch of one image has gone in this boot. */
export interface ImageStatus {
  readonly image: string;
  /** `skipped` is for want of room on Docker's disk. */
  readonly state: 'waiting' | 'pulling' | 'pulled' | 'skipped' | 'failed';
  /** Of the pull that succeeded. */
  readonly tookMs?: number;
  /** Why it failed or was skipped. */
  readonly message?: string;
}

/** What a person should know of an instance's prefetched images. */
export function imageSentences(images: readonly ImageStatus[] = []): string[] {
  return images.map(({ image, state, tookMs, message }) => {
    const time = tookMs === undefined ? '' : ` in ${formatDuration(Math.ceil(tookMs / 1000) * 1000)}`;
    return `Prefetch of ${image}: ${state}${time}${message === undefined ? '' : ` (${message})`}.`;
  });
}
