import type { Instance } from '../../fleet/select/targets';
import type { Failure } from '../../output/failure';
import { nameSome } from '../../output/words';

/** Stable, for scripts. docs/doctor.md describes each. */
export type Check =
  | 'permissions'
  | 'membership'
  | 'ssm-reach'
  | 'node-health'
  | 'accounting'
  | 'agent-versions'
  | 'image-release'
  | 'attribute-room'
  | 'scaling'
  | 'protection'
  | 'leaving'
  | 'convergence'
  | 'differences'
  | 'association'
  | 'fleet-size'
  | 'probe-placeholder'
  | 'probe-memory'
  | 'probe-cpu'
  | 'probe-attributes'
  | 'probe-release';

/** `unknown`: the check could not be made, which is not held against the account. */
export type Verdict = 'ok' | 'warning' | 'failed' | 'unknown';

/** One entry of `checks` in the JSON. */
export interface Finding {
  readonly check: Check;
  readonly verdict: Verdict;
  readonly message: string;
  /** The instances that it is about. */
  readonly instanceIds?: readonly string[];
}

/** A finding about those instances, if there are any. */
export function about(
  check: Check,
  verdict: Verdict,
  instances: readonly Pick<Instance, 'instanceId'>[],
  what: string,
): Finding[] {
  if (instances.length === 0) return [];
  const instanceIds = [...new Set(instances.map(({ instanceId }) => instanceId))];
  return [{ check, verdict, message: `${nameSome(instanceIds)}: ${what}`, instanceIds }];
}

/** One finding for each distinct cause. */
export function byCause(check: Check, verdict: Verdict, cases: readonly (readonly [Instance, string])[]): Finding[] {
  return [...new Set(cases.map(([, cause]) => cause))].flatMap((cause) => {
    const instances = cases.filter(([, each]) => each === cause).map(([instance]) => instance);
    return about(check, verdict, instances, cause);
  });
}

export function orElseOk(check: Check, findings: readonly Finding[], message: string): readonly Finding[] {
  return findings.length > 0 ? findings : [{ check, verdict: 'ok', message }];
}

export function unknown(check: Check, why: string | Failure): Finding[] {
  return [{ check, verdict: 'unknown', message: `not checked: ${typeof why === 'string' ? why : why.message}` }];
}
