import * as fc from 'fast-check';
import { StandingReservations } from '../../../../agent/core/claims/standing/reconciler';
import * as plan from '../../../../agent/core/retirement/plan';
import { sized } from '../../../support/soak';
import { DeployHistory, deployHistories } from './deploy-history';
import { History, histories } from './history';
import { LeavingHistory, leavingHistories } from './leaving-history';

// For a longer search: PROPERTY_RUNS=20000 PROPERTY_SEED=7 npx jest promises
const numRuns = Number(process.env.PROPERTY_RUNS ?? sized({ quick: 60, soak: 300 }));
const settings = { seed: Number(process.env.PROPERTY_SEED ?? 203), numRuns };
const untilFailure = { ...settings, numRuns: Math.max(numRuns, 300), endOnFailure: true };

const holdsWith = (options = {}) => fc.asyncProperty(histories, (steps) => new History(options).play(steps));

test('no task is disturbed, nothing is overcommitted and nothing leaks, whatever goes wrong', async () => {
  await fc.assert(holdsWith(), settings);
}, 3_600_000);

test('without "record each stop first", some history overcommits', async () => {
  const tamper = (store) => {
    const { write } = store;
    const unrecorded = (slice) => (slice.stop === 'recorded' ? { ...slice, stop: undefined } : slice);
    store.write = (state) => write({ ...state, slices: state.slices.map(unrecorded) });
  };
  const { failed, errorInstance } = await fc.check(holdsWith({ tamper }), untilFailure);
  expect(failed).toBe(true);
  expect(String(errorInstance)).toContain('promise 2');
});

describe('under deploys and rollbacks', () => {
  const followsTheStack = fc.asyncProperty(deployHistories, ({ launched, steps }) =>
    new DeployHistory(launched).play(steps),
  );
  afterEach(() => jest.restoreAllMocks());

  test('the same holds, and the node has its standing reservations or says why not', async () => {
    await fc.assert(followsTheStack, { ...settings, numRuns: Math.ceil(numRuns / 2) });
  }, 3_600_000);

  test('some history holds room twice, if the node leaves `hpc.standing` as it was', async () => {
    jest.spyOn(StandingReservations.prototype, 'attributes', 'get').mockReturnValue({});
    const { errorInstance } = await fc.check(followsTheStack, untilFailure);
    expect(String(errorInstance)).toMatch(/too much|never settled/);
  });
});

describe('a node with work on it', () => {
  const leavesSafely = fc.asyncProperty(leavingHistories, ({ spec, steps }) =>
    new LeavingHistory({ spec }).play(steps),
  );
  afterEach(() => jest.restoreAllMocks());

  test('is never terminated undrained, nor its jobs stopped early', async () => {
    await fc.assert(leavesSafely, settings);
  }, 3_600_000);

  test('is in some history, if a failing drain counts as done', async () => {
    const next = plan.nextRetirementStep;
    jest
      .spyOn(plan, 'nextRetirementStep')
      .mockImplementation((retirement, view) => next({ drainedAt: 0, ...retirement }, view));
    const { errorInstance } = await fc.check(leavesSafely, untilFailure);
    expect(String(errorInstance)).toContain('terminated undrained');
  });
});
