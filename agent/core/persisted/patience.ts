import { InputError } from '../../../lib/model/quantities';
import type { PersistedPort } from './parameter-store';

const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 5000;
/** Trying again cannot help with these. */
const LASTING = /^(AccessDenied|ParameterLimitExceeded|Validation)/;

export interface Patience {
  readonly forMs: number;
  now(): number;
  /** From 0 to 1. */
  random(): number;
}

/** Unlike `retry`, it spreads its pauses: a whole fleet may have started at the same moment, against one rate limit. */
export async function patiently<T>(port: PersistedPort, patience: Patience, work: () => Promise<T>): Promise<T> {
  const deadline = patience.now() + patience.forMs;
  for (let longest = FIRST_PAUSE_MS; ; longest = Math.min(2 * longest, LONGEST_PAUSE_MS)) {
    try {
      return await work();
    } catch (error) {
      const pauseMs = longest * (0.25 + 0.75 * patience.random());
      const isLasting = error instanceof InputError || LASTING.test((error as Error).name);
      if (isLasting || patience.now() + pauseMs >= deadline) throw error;
      await port.pause(pauseMs);
    }
  }
}
