import { STALE_READS_MS } from '../../agent/core/leaving/budget-plan';
import { Fleet, type Member } from '../unit/agent/fleet/fleet';
import { GIB, MINUTE } from '../unit/agent/simulated-node';

/*
 * A deploy raises a standing reservation from 70 to 78 GiB, and so takes the DAEMON service's placeholder off every
 * node. The nodes are real reconcilers on one model of ECS, whose reads are a minute stale. Each has a job, which on
 * every third fills it. One in ten is never sent the spec. They are watched for 40 minutes: longer than a start-up may
 * take, and than an outdated node waits for a rollback.
 */

const WATCH_MS = 40 * MINUTE;
const GIVE_UP_MS = 5 * MINUTE;

const stackWith = (gib: number) => ({
  reservations: [{ name: 'weights', memory: gib * GIB, cpu: 512 }],
  stack: { revision: `${gib}`, launch: { image: `${gib}` } },
});

export interface Deployed {
  /** Nodes that were DRAINING at any time. All are busy throughout. */
  readonly busyDrained: number;
  /** Nodes where ECS counts less than their spec says, and that report no lack of room. */
  readonly silentlyShort: number;
  /** Nodes where ECS counts all that the stack now says. */
  readonly whole: number;
}

/** @param retiresWithoutDaemon gives each node the rule of version 0.1.0, as a baseline */
export async function deploy({ size = 2400, retiresWithoutDaemon = false } = {}): Promise<Deployed> {
  const fleet = new Fleet({ size, min: size, spec: stackWith(70), staleReadsMs: STALE_READS_MS });
  const { nodes, ecs } = fleet;
  await fleet.run(20_000);
  for (const [index, { arn, spec, remaining }] of nodes.entries()) {
    const job = { name: 'job', memoryReservation: index % 3 === 0 ? remaining.memory : 10 * GIB };
    const overrides = { containerOverrides: [job] };
    ecs.startTask({ cluster: spec.cluster, containerInstances: [arn], taskDefinition: 'job', overrides });
  }
  await fleet.run(20_000);
  if (nodes.some((node) => fleet.jobsOn(node).length === 0)) throw new Error('a node has no job');

  const running = ({ arn }: Member) => ecs.tasksOn(arn).filter(({ lastStatus }) => lastStatus === 'RUNNING');
  const drained = new Set<Member>();
  const daemonSeenAt = new Map<Member, number>();
  fleet.afterPass = (node) => {
    if (node.instance.status !== 'ACTIVE') drained.add(node);
    if (!retiresWithoutDaemon) return;
    if (running(node).some(({ family }) => family === 'standing')) daemonSeenAt.set(node, fleet.time);
    else if (fleet.time - daemonSeenAt.get(node) >= GIVE_UP_MS) {
      node.agent.retirer.begin('its standing placeholder has gone', fleet.time + node.spec.drainTimeoutMs);
    }
  };
  await fleet.run(10_000);
  for (const [index, node] of nodes.entries()) if (index % 10 > 0) node.apply(stackWith(78));
  await fleet.run(MINUTE);
  fleet.updateResources(stackWith(78));
  await fleet.run(MINUTE);
  await fleet.run(WATCH_MS, MINUTE);

  const forJobs = (node: Member) =>
    running(node).reduce(
      (mib, { family, needs }) => mib + (family === 'job' ? needs.memory : 0),
      node.remaining.memory,
    );
  const holds = (node: Member, memory: number) => 100 * GIB - forJobs(node) >= memory;
  const saysSo = ({ agent }: Member) => agent.convergence.lacks.some(({ code }) => code.startsWith('reservation-'));
  return {
    busyDrained: drained.size,
    silentlyShort: nodes.filter((node) => !holds(node, node.spec.reservations[0].memory) && !saysSo(node)).length,
    whole: nodes.filter((node) => holds(node, 78 * GIB)).length,
  };
}
