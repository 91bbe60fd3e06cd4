import { StandingReservations } from '../../../../agent/core/claims/standing/reconciler';
import * as budgetPlan from '../../../../agent/core/leaving/budget-plan';
import { IS_SOAK, sized } from '../../../support/soak';
import { GIB, MINUTE } from '../simulated-node';
import { Fleet } from './fleet';
import { FleetHistory } from './fleet-history';

/* Promises 8 and 9 with all the features at once. `HISTORIES=300` runs more seeds. */

const COUNT = Number(process.env.HISTORIES ?? sized({ quick: 2, soak: 40 }));
const SEEDS = Array.from({ length: COUNT }, (_, index) => index + 1);

test.each(SEEDS)('the fleet is never harmed, follows the stack, and settles (seed %d)', async (seed) => {
  await new FleetHistory(seed).play(sized({ quick: 1, soak: 2 }));
});

describe('the checks fail', () => {
  afterEach(() => jest.restoreAllMocks());

  /** @param tamper is called after each pass of each node */
  async function firstFailure(
    tamper = (_node, _fleet: Fleet, _history: FleetHistory) => {},
  ): Promise<string | undefined> {
    for (let seed = 1; seed <= 20; seed++) {
      const history = new FleetHistory(seed);
      const { afterPass } = history.fleet;
      history.fleet.afterPass = (node) => {
        afterPass(node);
        tamper(node, history.fleet, history);
      };
      const error = await history.play().catch((each) => each);
      if (error) return error.cause.message;
    }
  }

  test('if a node retires for a deploy', async () => {
    const retire = ({ agent, spec, launched }) => spec !== launched && agent.retirer.begin('a deploy', 8e12);
    expect(await firstFailure(retire)).toMatch(/busy and well|budget/);
  });

  test('if nodes do not count the others', async () => {
    jest.spyOn(budgetPlan, 'count').mockReturnValue({ size: 1, allowed: 1, out: 0, verdict: 'fits' });
    const suspect = (node, fleet, history) => {
      if (fleet.jobsOn(node).length === 0) fleet.startJob(node);
      history.suspect([node]);
    };
    expect(await firstFailure(suspect)).toContain('the budget is');
  });

  test('if a node terminates with a job', async () => {
    const terminate = (node, fleet) => fleet.jobsOn(node).length > 0 && node.beforeTermination({ replace: true });
    expect(await firstFailure(terminate)).toContain('a job was killed');
  });

  test('if a node names no lack', async () => {
    const stopPlaceholders = (node, { ecs }) => {
      for (const { arn } of node.placeholders()) ecs.containerExited(arn);
    };
    jest.spyOn(StandingReservations.prototype, 'lacks', 'get').mockReturnValue([]);
    expect(await firstFailure(stopPlaceholders)).toContain('promise 9');
  });

  // It takes ten simulated hours to give up.
  if (IS_SOAK) {
    test('if a node keeps writing', async () => {
      expect(await firstFailure((node) => node.fault('PutAttributes'))).toContain('never settled');
    });
  }
});

test('a busy node that a deploy passed by during its boot stays, and holds its standing room itself', async () => {
  const reserving = (gib) => ({ reservations: [{ name: 'weights', memory: gib * GIB, cpu: 0 }] });
  const fleet = new Fleet({ size: 0, spec: reserving(70) });
  fleet.bootMs = 2 * MINUTE;
  fleet.resize({ desiredCapacity: 2 });
  await fleet.run(MINUTE);
  fleet.deploy(reserving(78));
  await fleet.runUntil(() => fleet.members.size === 2);
  const [busy, empty] = fleet.nodes;
  fleet.startJob(busy);
  await fleet.run(25 * MINUTE, 30_000);
  expect([busy.instance.status, busy.reservation('weights').state, busy.problems]).toEqual(['ACTIVE', 'held', []]);
  expect(fleet.terminated).toEqual([empty.id]);
});

test('a node that has not joined counts as out, though it waits for a place itself', async () => {
  const fleet = new Fleet({ size: 2, spec: { reservations: [{ name: 'os', memory: GIB, cpu: 512 }] } });
  await fleet.run(MINUTE);
  fleet.ecs.deleteService('hpc', 'standing');
  fleet.resize({ desiredCapacity: 4 });
  await fleet.run(MINUTE);
  for (const { part } of fleet.nodes.slice(2)) part.suspicion = 'a mismatch';
  await fleet.run(MINUTE);
  fleet.nodes[0].part.suspicion = 'a mismatch';
  await fleet.run(8 * MINUTE);
  expect(fleet.nodes.map(({ instance }) => `${instance.status} ${instance.attributes['hpc.leaving']}`)).toEqual([
    'ACTIVE waiting',
    'ACTIVE no',
    'ACTIVE joining',
    'ACTIVE joining',
  ]);
});
