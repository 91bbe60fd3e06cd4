import { STALE_READS_MS } from '../../../../agent/core/leaving/budget-plan';
import { budgetOf } from '../../../../lib/model/leaving';
import { MINUTE } from '../simulated-node';
import { Fleet, type Member } from './fleet';
import { seeded } from './seeded';

/* Promise 8 over seeded histories, with reads as stale as the budget tolerates and tasks that are slow to arrive. */

const SEEDS = Array.from({ length: Number(process.env.HISTORIES ?? 3) }, (_, index) => index + 1);
const withImage = (image: string) => ({ stack: { revision: image, launch: { image } } });

/** Twenty minutes of jobs, crashes, reboots and failing calls. Jobs also land in the instant before a drain. */
async function stir(fleet: Fleet, random: () => number, more: (node: Member) => void = () => {}): Promise<void> {
  const events: ((node: Member) => unknown)[] = [
    (node) => fleet.startJob(node),
    (node) => endJobs(fleet, node),
    (node) => endJobs(fleet, node),
    (node) => node.restart(),
    (node) => Object.assign(node, { crashAfter: Math.floor(random() * 8) }),
    (node) => node.reboot(),
    more,
  ];
  for (let round = 0; round < 40; round++) {
    for (const node of fleet.nodes) {
      node.fault = (action) => {
        if (action === 'UpdateContainerInstancesState' && random() < 0.3) fleet.startJob(node);
        return (['throttle', 'lost-reply'] as const)[Math.floor(random() * 25)];
      };
      if (random() < 0.12) events[Math.floor(random() * events.length)](node);
    }
    await fleet.run(30_000);
  }
}

function endJobs(fleet: Fleet, node: Member): void {
  for (const job of fleet.jobsOn(node)) if (fleet.ecs.task(job).host) fleet.ecs.containerExited(job);
}

async function calm(fleet: Fleet, isSettled: () => boolean): Promise<void> {
  await fleet.runUntil(() => {
    for (const node of fleet.nodes) {
      node.fault = () => undefined;
      endJobs(fleet, node);
    }
    return isSettled();
  }, 240 * MINUTE);
}

test.each(SEEDS)('faults and a deploy never take out more than the budget, nor kill a job (seed %d)', async (seed) => {
  const random = seeded(seed);
  const [size, maxUnavailablePercent] = [4 + (seed % 4), seed % 2 ? 20 : 40];
  const spec = { ...withImage('old'), leaving: { maxUnavailablePercent } };
  const fleet = new Fleet({ size, min: size, spec, seed, staleReadsMs: STALE_READS_MS });
  await fleet.run(MINUTE);
  fleet.deploy(withImage('new'));
  await fleet.run(28 * MINUTE, 7 * MINUTE);
  Object.assign(fleet, { bootMs: 2 * MINUTE, deliveryMs: 40_000 });
  let most = 0;
  fleet.afterPass = () => {
    most = Math.max(most, fleet.out);
  };
  for (const { part } of fleet.nodes.slice(1)) part.suspicion = 'a mismatch';
  await stir(fleet, random, ({ part }) => Object.assign(part, { suspicion: part.suspicion ? undefined : 'again' }));

  const isWell = ({ part, agent }: Member) => !part.suspicion && agent.convergence.state === 'current';
  await calm(fleet, () => fleet.out === 0 && fleet.nodes.every(isWell));
  expect(most).toBeLessThanOrEqual(budgetOf(size, maxUnavailablePercent));
  expect([fleet.killed, fleet.desired]).toEqual([[], size]);
});

test.each(SEEDS)('idle nodes kill no job, are not replaced, and settle at the minimum (seed %d)', async (seed) => {
  const [size, min] = [6, seed % 3];
  const spec = { leaving: { maxUnavailablePercent: 20, idleTimeoutMs: 2 * MINUTE } };
  // This needs no bound on staleness.
  const fleet = new Fleet({ size, min, spec, seed, staleReadsMs: 3 * MINUTE });
  fleet.deliveryMs = 5 * MINUTE;
  await stir(fleet, seeded(seed));
  await calm(fleet, () => fleet.members.size === min && fleet.out === 0);
  expect([fleet.killed, fleet.launched.length, fleet.desired]).toEqual([[], size, min]);
});
