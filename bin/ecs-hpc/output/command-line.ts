import { shellWord } from '../../../lib/model/shell-quoting';
import { clusterOf, type Selection } from '../fleet/select/selection';

/** More ids than this would bury the message that they are part of. */
const MOST_NAMED_INSTANCES = 5;

/** What aims a command of the AWS CLI at this run's account, such as ` --region eu-west-1`. */
export function profileAndRegion({ region, profile }: Selection): string {
  return Object.entries({ region, profile })
    .map(([flag, value]) => (value ? ` --${flag} ${shellWord(value)}` : ''))
    .join('');
}

/** A command of ours or of the AWS CLI for a person to paste, aimed at this run's cluster and account. */
export function commandLine(command: string, selection: Selection): string {
  return `\`${command} --cluster ${shellWord(clusterOf(selection))}${profileAndRegion(selection)}\``;
}

/** The `status` that shows this run's instances. */
export function statusCommand(selection: Selection): string {
  const { capacity, instanceIds } = selection;
  if (instanceIds && instanceIds.length <= MOST_NAMED_INSTANCES) {
    return commandLine(`ecs-hpc status --instance ${instanceIds.join(',')}`, selection);
  }
  return commandLine(`ecs-hpc status --nodes${capacity ? ` --capacity ${capacity}` : ''}`, selection);
}
