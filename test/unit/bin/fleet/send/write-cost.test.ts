import fc from 'fast-check';
import { planResize } from '../../../../../agent/core/claims/resize';
import { writeCost } from '../../../../../bin/ecs-hpc/fleet/send/write-cost';
import { RESERVE } from '../../../../../lib/model/verbs/core';
import { parseRequest } from '../../../../../lib/model/verbs/requests';
import { target } from '../../fixtures';

const costOf = (typed, attributes = {}) =>
  writeCost(RESERVE, parseRequest(RESERVE, { name: 'a', ...typed }))({ ...target(1), attributes });
const CURRENT = { 'hpc.stack': 'current:none:build' };

test("the cost of a reservation covers the agent's slices, and its attributes", () => {
  fc.assert(
    fc.property(fc.integer({ min: 6, max: 20_000 }), (mib) => {
      const { start } = planResize('memory', mib, []);
      expect(costOf({ memory: `${mib}MiB` }, CURRENT)).toBeGreaterThan(start.length);
    }),
    { seed: 1 },
  );
  expect(costOf({ memory: '25GiB', dryRun: true })).toBe(0);
});

test('a node that may have an earlier agent is allowed eight slices, and the attributes for each', () => {
  expect([costOf({ memory: '25GiB' }), costOf({ memory: '25GiB' }, CURRENT)]).toEqual([16, 6]);
});
