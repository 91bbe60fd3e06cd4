import { commandOf } from '../../../lib/model/verbs/requests';
import type { Verb } from '../../../lib/model/verbs/verb';
import { type ChangeRun, changeReport } from '../output/change-report';
import { asFailure, Failure } from '../output/failure';
import type { Report } from '../output/report';
import { findJoinedAndLeft, withJoinedAndLeft } from './follow/joined-and-left';
import { type Following, follow } from './follow/poll-status';
import { type InstanceResult, resultOf } from './instance-result';
import { findFleet } from './select/find-fleet';
import type { Selection } from './select/selection';
import type { Fleet, Target } from './select/targets';
import { type Order, runDocument } from './send/run-document';
import type { Session } from './session';

/** What came of sending a change. */
export interface Sent {
  readonly results: readonly InstanceResult[];
  /** Instances that joined or left meanwhile are expected, or of no concern, so they are not looked for. */
  readonly ignoresJoinedAndLeft?: boolean;
  /** A sentence to follow the summary. */
  readonly remark?: string;
  /** Why the change as a whole fell short, beyond what each instance says. */
  readonly shortfall?: Failure;
}

/** A request for the selected instances. Without the hooks, it goes to all of them, and their first answers count. */
export interface Change<V extends Verb = Verb> extends Order<V> {
  /** It takes something away, so an instance that has left the cluster no longer needs it. */
  readonly isRemoval?: boolean;
  /** For a change that has nothing to do, rather than fails, on a capacity with no instances. It may still throw. */
  whenEmpty?(fleet: Fleet): Promise<void>;
  /** For a change that chooses or orders its targets. The order has the issue time and the activity filled in. */
  send?(targets: readonly Target[], order: Order<V>): Promise<Sent>;
  /** For a change that is watched after the nodes have accepted it. Not used together with `send`. */
  follow?(issuedAt: number): Following | undefined;
}

/** Such as `Asking to grow disk "scratch"`. */
export function defaultActivity(verb: Verb, name?: string): string {
  return `Asking to ${commandOf(verb).toReversed().join(' ')}${name === undefined ? '' : ` "${name}"`}`;
}

/** Selects the instances, sends them the change, follows it, and reports. Every command that changes nodes does this. */
export async function changeFleet<V extends Verb>(session: Session, change: Change<V>): Promise<Report> {
  const { account, selection, terminal } = session;
  const { verb, request }: Order = change;
  const issuedAt = typeof request.issuedAt === 'number' ? request.issuedAt : Date.now();
  const name = typeof request.name === 'string' ? request.name : undefined;
  const run: ChangeRun = {
    command: verb.name,
    cluster: selection.cluster,
    name,
    issuedAt: 'issuedAt' in verb.parameters ? issuedAt : undefined,
    dryRun: Boolean(request.dryRun),
  };

  terminal.progress('Finding instances');
  const fleet = await findFleet(account);
  if (fleet.targets.length + fleet.nonTargets.length === 0) {
    if (!change.whenEmpty) throw noInstances(selection);
    await change.whenEmpty(fleet);
    return changeReport(run, [], [], terminal.style);
  }
  session.tracker.select(fleet.targets);

  const order: Order<V> = {
    verb: change.verb,
    request: { ...change.request, issuedAt },
    activity: change.activity ?? defaultActivity(verb, name),
    holdsNothing: change.holdsNothing,
  };
  const sent = change.send
    ? await change.send(fleet.targets, order)
    : await sendToAll(session, fleet.targets, order, change.follow?.(issuedAt));

  const isToWholeCapacity = !verb.isReadOnly && !run.dryRun && !selection.instanceIds && !sent.ignoresJoinedAndLeft;
  // An instance that joins meanwhile reads a persisted change by itself.
  const report =
    isToWholeCapacity && !request.persist
      ? await reportOnCapacity(session, fleet, run, sent.results, change.isRemoval)
      : changeReport(run, fleet.nonTargets, sent.results, terminal.style, sent.remark);
  if (!sent.shortfall) return report;
  const { code, message } = sent.shortfall;
  return { ...report, json: { ...report.json, code, message }, complaint: message };
}

/** A change that would reach nothing is a failure, since later instances do not inherit it. */
function noInstances({ capacity }: Selection): Failure {
  return new Failure(
    'no-instances',
    `capacity "${capacity}" has no instances, so nothing was changed; a live change reaches ` +
      'running instances only, and what later ones should have belongs in the stack, or needs --persist',
  );
}

async function sendToAll(
  session: Session,
  targets: readonly Target[],
  order: Order,
  following?: Following,
): Promise<Sent> {
  const answers = await runDocument(session, targets, order);
  return { results: following ? await follow(session, answers, following) : answers.map(resultOf) };
}

/** A change to a whole capacity is compared with the instances that ECS lists now. */
async function reportOnCapacity(
  { account, terminal }: Session,
  fleet: Fleet,
  run: ChangeRun,
  results: readonly InstanceResult[],
  isRemoval?: boolean,
): Promise<Report> {
  terminal.progress("Comparing with ECS's list of instances");
  const difference = await findJoinedAndLeft(account, fleet).catch(asFailure);
  if (difference instanceof Failure) {
    const warning = `instances that joined during the run may have been missed, since ${difference.message}`;
    return { ...changeReport({ ...run, warning }, fleet.nonTargets, results, terminal.style), complaint: warning };
  }
  return changeReport(run, fleet.nonTargets, withJoinedAndLeft(results, difference, isRemoval), terminal.style);
}
