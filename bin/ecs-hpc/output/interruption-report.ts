import type { TrackedChange } from '../fleet/change-tracker';
import type { InstanceResult } from '../fleet/instance-result';
import { byCapacityAndId } from '../fleet/select/targets';
import { resultTable } from './change-report';
import { statusCommand } from './command-line';
import { Failure, type FailureCode, failureReport } from './failure';
import type { Report } from './report';
import type { Style } from './style';
import { count } from './words';

const IN_DOUBT: readonly (FailureCode | undefined)[] = ['no-answer', 'endpoint-unreachable', 'unexpected'];

export function mayHaveChanged({ outcome, code, commandId }: InstanceResult): boolean {
  return outcome === 'failed' && (commandId !== undefined || IN_DOUBT.includes(code));
}

export const INTERRUPTED = new Failure('interrupted', 'interrupted');

/** What was and was not changed, when a signal or a failure cuts a run short. */
export function interruptionReport(
  results: readonly InstanceResult[],
  style: Style,
  { cause = INTERRUPTED, subject }: { readonly cause?: Failure; readonly subject?: TrackedChange } = {},
): Report {
  if (results.length === 0) {
    return failureReport(
      cause === INTERRUPTED ? new Failure(cause.code, 'interrupted; nothing was changed or started') : cause,
    );
  }
  const instances = results.toSorted(byCapacityAndId);
  const changed = instances.filter(({ outcome }) => outcome === 'done' || outcome === 'waiting').length;
  const unsure = instances.filter(mayHaveChanged).length;
  const message =
    `${cause.message}; of ${count(instances.length, 'instance')}, ${changed} took the change, ${unsure} may have, and ` +
    `${instances.length - changed - unsure} did not. Nodes carry on with what they were sent${subject ? howToFollow(subject) : ''}`;
  const report = failureReport(new Failure(cause.code, message));
  const { command, selection, name, issuedAt } = subject ?? {};
  return {
    ...report,
    json: { ...report.json, command, cluster: selection?.cluster, name, issuedAt, instances },
    text: resultTable(instances, style),
    leftBehind: message,
  };
}

function howToFollow({ command, name, selection }: TrackedChange): string {
  return `; to see what came of ${command.replace('-', ' ')}${name ? ` "${name}"` : ''}, run ${statusCommand(selection)}`;
}
