import pLimit from 'p-limit';
import { RESERVE } from '../../lib/model/verbs/core';
import { parseRequest } from '../../lib/model/verbs/requests';
import { GIB } from '../unit/agent/simulated-node';
import { release, reserve, status } from '../unit/bin/fleet/simulation/commands';
import { SELECTION, SimulatedFleet } from '../unit/bin/fleet/simulation/simulated-fleet';
import { deploy } from './fleet-deploy';
import { herd } from './fleet-herd';
import { median } from './statistics';

/*
 * The CLI's commands reserve 25 GiB on a whole capacity, show its status and release it. The nodes are real
 * reconcilers on a simulated clock, behind ECS's documented request buckets. One call in a hundred is throttled or
 * loses its reply, and one command in a hundred is never delivered.
 *
 * fleetLost         nodes, at either size, where ECS counts more or less than was asked for, or that the CLI does
 *                   not report as having taken the change
 * writeBudgetShare  the agents' StartTask, StopTask and PutAttributes calls in the busiest ten seconds, over the 400
 *                   that ECS allows. The baseline sends the same request 50 nodes at a time, as Run Command does
 * reserveMinutes    how long the reservation takes at 2,400 nodes, which is Systems Manager's default quota
 * statusCalls       every call that `status` makes at 5,000 nodes, with no faults
 * herdShare         the most nodes out at once after the same software fault on all 2,400; see `fleet-herd.ts`. The
 *                   baseline has a budget of 100%
 * busyDrainedByDeploy  of 2,400 busy nodes, when a deploy resizes the DAEMON placeholder; see `fleet-deploy.ts`. In the
 *                   baseline a node retires five minutes after it has lost that placeholder, as in version 0.1.0
 * growth            the CLI's CPU time at 5,000 nodes over that at 500, after a run to warm up. It includes parsing
 *                   the replies' JSON, but not the SDK's signing and HTTP
 */

const SIZES = { small: 500, quota: 2400, large: 5000 };
const NODE = { spec: { stack: { revision: 'first', launch: {} } } };
const MISHAPS = 0.01;
const RESERVATION = { name: 'cache', memory: 25 * GIB };

async function play(size: number) {
  const fleet = await SimulatedFleet.start(size, NODE);
  const { name, memory } = RESERVATION;

  async function change(command, wanted: number) {
    fleet.mishaps = MISHAPS;
    const startedAt = fleet.clock.now;
    const { json } = await fleet.run<{ json }>(command);
    const taken = json.instances.filter(({ outcome }) => outcome === 'done' || outcome === 'waiting');
    const reported = new Set(taken.map(({ instanceId }) => instanceId));
    const lost = [...fleet.nodes.values()].filter((node) => node.held(name) !== wanted || !reported.has(node.id));
    return { lost: lost.length, share: fleet.writeShare, minutes: (fleet.clock.now - startedAt) / 60_000 };
  }

  const reserving = await change(
    (terminal) => reserve(name, { ...SELECTION, memory: `${memory}MiB` }, terminal),
    memory,
  );
  fleet.mishaps = 0;
  await fleet.run((terminal) => status(SELECTION, terminal));
  const statusCalls = fleet.seen.calls.length;
  const releasing = await change((terminal) => release(name, SELECTION, terminal), 0);
  return { reserving, releasing, statusCalls, cpuMs: fleet.clock.programCpuMs };
}

async function unpacedShare(): Promise<number> {
  const fleet = await SimulatedFleet.start(SIZES.small, NODE);
  const request = parseRequest(RESERVE, { name: RESERVATION.name, memory: `${RESERVATION.memory}MiB` });
  const limit = pLimit(50);
  await fleet.run(() => Promise.all([...fleet.nodes.values()].map((node) => limit(() => node.answer(request)))));
  return fleet.writeShare;
}

export async function fleet(): Promise<Record<string, number>> {
  const warmUp = await play(SIZES.small);
  const before = await play(SIZES.small);
  const large = await play(SIZES.large);
  const after = await play(SIZES.small);
  const atQuota = await play(SIZES.quota);
  const changes = [warmUp, atQuota, large].flatMap(({ reserving, releasing }) => [reserving, releasing]);
  const smallCpuMs = median([before.cpuMs, after.cpuMs]);
  const braked = await herd();
  const deployed = await deploy();
  return {
    fleetLost: changes.reduce((total, { lost }) => total + lost, 0),
    writeBudgetShare: Math.max(...changes.map(({ share }) => share)),
    writeBudgetShareUnpaced: await unpacedShare(),
    statusCalls: large.statusCalls,
    herdShare: braked.share,
    herdShareUnbounded: (await herd({ maxUnavailablePercent: 100 })).share,
    herdReadsPerSecond: braked.readsPerSecond,
    herdHours: braked.hours,
    busyDrainedByDeploy: deployed.busyDrained,
    busyDrainedByOldRule: (await deploy({ retiresWithoutDaemon: true })).busyDrained,
    wholeAfterDeploy: deployed.whole,
    silentlyShortAfterDeploy: deployed.silentlyShort,
    growth: large.cpuMs / smallCpuMs,
    cliCpuMsAt500: smallCpuMs,
    cliCpuMsAt5000: large.cpuMs,
    reserveMinutes: atQuota.reserving.minutes,
    reserveMinutesAt5000: large.reserving.minutes,
    releaseMinutesAt5000: large.releasing.minutes,
  };
}
