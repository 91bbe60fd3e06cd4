import { sum } from '../../../../lib/model/quantities';
import { Failure } from '../../output/failure';
import type { Examination } from './examination';
import type { Finding } from './finding';

/** Systems Manager's default quota, for an account in a Region. */
const MANAGED_NODES = 2400;
const NEAR = 0.8 * MANAGED_NODES;

/** Only the examined capacities are counted, since listing all of an account's nodes takes a call for every fifty. */
export function checkFleetSize(examinations: readonly Examination[]): Finding[] {
  const groups = examinations.map(({ group, targets }) => ({ ...(group instanceof Failure ? {} : group), targets }));
  const running = sum(groups.map(({ Instances = [], targets }) => Math.max(Instances.length, targets.length)));
  const most = Math.max(sum(groups.map(({ MaxSize = 0 }) => MaxSize)), running);
  if (running < NEAR && most <= MANAGED_NODES) return [];
  const message =
    `there are ${running} instances and may be ${most}, and Systems Manager's default quota is ${MANAGED_NODES} ` +
    "managed nodes in a Region, the account's others included; deploys and commands rest on it, so have it raised";
  return [{ check: 'fleet-size', verdict: 'warning', message }];
}
