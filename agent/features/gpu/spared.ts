import { isDeepStrictEqual } from 'node:util';
import type { GpuSpec, XidPolicy } from '../../../lib/model/features/gpu/spec';
import type { CoreSpec } from '../../../lib/model/spec';
import { KernelLineParser } from './kernel-lines';
import { type GpuView, isCertain, shortRegistration } from './plan';
import type { Verdict } from './records';

/*
 * A deploy restarts the daemon, which then meets again all that has happened in this boot. Judged by stricter
 * settings, that would drain busy nodes all at once. So what a node was once kept with never retires it.
 */

type Settings = GpuSpec & Pick<CoreSpec, 'onStartupFailure'>;
type Spared = Pick<Verdict, 'isFaultSpared' | 'isRegistrationSpared' | 'mildestXids'>;

function mildest(a: XidPolicy, b: XidPolicy): Required<XidPolicy> {
  return {
    additionalFatalXids: (a.additionalFatalXids ?? []).filter((xid) => b.additionalFatalXids?.includes(xid)),
    ignoredXids: [...new Set([...(a.ignoredXids ?? []), ...(b.ignoredXids ?? [])])],
  };
}

/** What `settings` spare the node, and the verdict does not say yet. */
export function newlySpared(view: GpuView, settings: Settings, launched: XidPolicy): Spared {
  const { onFault, onMissing, onStartupFailure } = settings;
  const keepsFault = onFault !== 'retire' && view.fault && isCertain(view.fault);
  const keepsShort = (onMissing !== 'wait' || onStartupFailure !== 'replace') && shortRegistration(view);
  const known = view.mildestXids ?? launched;
  const mildestXids = mildest(known, settings);
  return {
    ...(keepsFault && !view.isFaultSpared && { isFaultSpared: true }),
    ...(keepsShort && !view.isRegistrationSpared && { isRegistrationSpared: true }),
    ...(!isDeepStrictEqual(mildestXids, mildest(known, known)) && { mildestXids }),
  };
}

/** The code of each line in the kernel log so far that is fatal by `policy`, and was not by `earlier`. */
export function sparedLines(
  policy: XidPolicy,
  earlier: XidPolicy,
  readLog: (onText: (text: string) => void) => void,
): string[] {
  const milder = mildest(policy, earlier);
  if (isDeepStrictEqual(milder, mildest(policy, policy))) return [];
  const pieces: string[] = [];
  try {
    readLog((text) => pieces.push(text));
  } catch {
    // The follower reports a log that cannot be read.
  }
  const fatalBy = (each: XidPolicy) =>
    new KernelLineParser(each).push(pieces.join('')).flatMap(({ code, fatal }) => (fatal ? [code] : []));
  const fatalAllAlong = new Set(fatalBy(milder));
  return fatalBy(policy).filter((code) => !fatalAllAlong.has(code));
}
