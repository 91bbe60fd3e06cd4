import type { Amounts } from '../../../lib/model/quantities';
import type { CoreSpec } from '../../../lib/model/spec';
import type { PersistedRequest } from '../../../lib/model/verbs/verb';
import type { Moment } from '../../platform/time';
import type { ModuleState } from '../modules/module-state';

/** What the core needs of a module whose verbs can be persisted. A running daemon also uses their handlers. */
export interface PersistedSteps<SpecPart extends object = object, StatePart extends object = object> {
  /** The issue time of the node's newest change to the name, if it knows of one. */
  changedAt(state: ModuleState<StatePart>, name: string): number | undefined;
  /** Why the node's newest change to the name came to nothing, after it was accepted. */
  failureOf(state: ModuleState<StatePart>, name: string): string | undefined;
  /** Whether the node has given the name up though no request ended it, as for a drain. */
  wasLetGo(state: ModuleState<StatePart>, name: string): boolean;
  /** Stores a request, with its claim, before there is a daemon. Throws an `InputError` to refuse. */
  takeAtBoot(
    state: ModuleState<StatePart>,
    request: PersistedRequest,
    limits: BootLimits<SpecPart>,
  ): ModuleState<StatePart>;
}

export interface BootLimits<SpecPart extends object = object> {
  readonly spec: CoreSpec & SpecPart;
  /** What the machine has after standing reservations. */
  readonly reservable: Amounts;
  readonly now: Moment;
}
