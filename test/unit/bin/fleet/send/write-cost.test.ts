import fc from 'fast-check';
import { planResize } from '../../../../../agent/core/claims/resize';
import { writeCost } from '../../../../../bin/ecs-hpc/fleet/send/write-cost';
import { RESERVE } from '../../../../../lib/model/verbs/core';
import { parseRequest } from '../../../../../lib/model/verbs/requests';
import { target } from '../../fixtures';

const costOf = (typed) => writeCost(RESERVE, parseRequest(RESERVE, { name: 'a', ...typed }))(target(1));

test("the cost of a reservation covers the agent's slices, and an attribute for each", () => {
  fc.assert(
    fc.property(fc.integer({ min: 6, max: 20_000 }), (mib) => {
      const { start } = planResize('memory', mib, []);
      expect(costOf({ memory: `${mib}MiB` })).toBeGreaterThanOrEqual(2 * start.length);
    }),
    { seed: 1 },
  );
  expect(costOf({ memory: '25GiB', dryRun: true })).toBe(0);
});
