import type { NodeStatus } from '../../../lib/model/features';
import type { Problem } from '../../../lib/model/protocol';
import type { Observation } from './ports';

/** A part of the node that only some specs ask for. It takes part in every pass, status and set of attributes. */
export interface Feature {
  /** Any problem makes the node `degraded`. */
  readonly problems: readonly Problem[];
  /** Its own fields of the node's status. */
  readonly status: Partial<NodeStatus>;
  readonly attributes?: Readonly<Record<string, string>>;
  /** Memory that it reserves, but that the kernel charges to tasks, so that their cap must allow for it. */
  readonly chargedToTasksMiB?: number;
  /** Whether it needs a pass soon after a task starts or ends. */
  readonly followsTasks?: boolean;
  /**
   * Says whether it changed anything. It handles its own failures, and does slow work aside, since the pass waits.
   *
   * @param observation the current one, if the ECS agent answered in this pass
   */
  reconcile(observation: Observation | undefined): Promise<boolean>;
}
