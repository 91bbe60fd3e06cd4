import { placeholderKind } from '../../../lib/model/placeholders';
import { Retrier } from '../../platform/retrier';
import type { LocalTask, NodeContext, Observation } from './ports';

/**
 * Tells users' work from placeholders and from DAEMON services, such as a monitoring agent.
 * Such a service's task never ends by itself, so counting it would keep every lease and every drain waiting.
 */
export class UserTasks {
  private readonly asking: Retrier;
  private daemonServiceTasks = new Set<string>();
  /** By family, so that a stream of short jobs costs one read and not one each. */
  private readonly workFamilies = new Set<string>();

  constructor(private readonly context: NodeContext) {
    this.asking = new Retrier(context, 'tell daemons from other tasks');
  }

  /** A task counts until it is known to be a DAEMON service's, and until its containers have really ended. */
  in(observation: Pick<Observation, 'tasks'> | undefined): LocalTask[] {
    const { placeholder } = this.context.spec;
    return (observation?.tasks ?? []).filter(
      ({ arn, family, phase }) =>
        phase !== 'stopped' && !placeholderKind(placeholder, family) && !this.daemonServiceTasks.has(arn),
    );
  }

  /** Whether some task is known to be a user's; unknown while any other is still in question. */
  isBusy(observation: Observation): boolean | undefined {
    const tasks = this.in(observation);
    if (tasks.some(({ family }) => this.workFamilies.has(family))) return true;
    return tasks.length === 0 ? false : undefined;
  }

  /** Introspection does not say which service a task belongs to, so this asks ECS. */
  async classify(observation: Observation): Promise<void> {
    const unknown = this.in(observation).filter(({ family }) => !this.workFamilies.has(family));
    if (unknown.length === 0) return this.asking.reset();
    await this.asking.attempt(async () => {
      const verdicts = await this.context.ecs.findDaemonServiceTasks(unknown.map(({ arn }) => arn));
      const isOfDaemonService = ({ arn }: LocalTask) => this.daemonServiceTasks.has(arn) || verdicts.get(arn);
      this.daemonServiceTasks = new Set(observation.tasks.filter(isOfDaemonService).map(({ arn }) => arn));
      for (const { arn, family } of unknown) if (verdicts.get(arn) === false) this.workFamilies.add(family);
      if (verdicts.size < unknown.length) throw new Error('ECS does not describe them yet');
    });
  }
}
