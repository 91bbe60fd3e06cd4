import * as fc from 'fast-check';
import { nextCap } from '../../../../agent/core/claims/enforcement';
import { planResize } from '../../../../agent/core/claims/resize';
import { sum } from '../../../../lib/model/quantities';

const settings = { seed: 203, numRuns: 200 };
const size = fc.integer({ min: 6, max: 2_000_000 });

test('growth is exact, in at most four equal slices with none under 1 GiB but the last', () => {
  fc.assert(
    fc.property(size, (wanted) => {
      const { start } = planResize('memory', wanted, []);
      expect(sum(start)).toBe(wanted);
      expect(start.length).toBeLessThanOrEqual(4);
      expect(new Set(start.slice(0, -1)).size).toBeLessThanOrEqual(1);
      expect(Math.min(...start.slice(0, -1))).toBeGreaterThanOrEqual(1024);
      expect(start.at(-1)).toBeGreaterThanOrEqual(6);
    }),
    { ...settings, examples: [[6], [1024], [1025], [1029], [8193], [25_600]] },
  );
});

test('from any slices, given room, it reaches the exact amount without a dip', () => {
  fc.assert(
    fc.property(fc.array(size, { maxLength: 24, size: 'max' }), size, (sizes, wanted) => {
      let pieces = sizes.map((each) => ({ size: each, running: true }));
      const total = () => sum(pieces.map((piece) => piece.size));
      for (let rounds = 0; ; rounds++) {
        const { start, stop } = planResize('memory', wanted, pieces);
        if (start.length + stop.length === 0) break;
        pieces = [
          ...pieces.filter((piece) => !stop.includes(piece)),
          ...start.map((each) => ({ size: each, running: true })),
        ];
        expect(total()).toBeGreaterThanOrEqual(Math.min(sum(sizes), wanted));
        expect(rounds).toBeLessThan(20);
      }
      expect(total()).toBe(wanted);
    }),
    {
      ...settings,
      examples: [
        [[1024], 1027],
        [[1024, 1024], 1026],
      ],
    },
  );
});

test('a running slice stays until its replacement runs', () => {
  const old = { size: 4096, running: true };
  expect(planResize('memory', 3000, [old, { size: 3000, running: false }])).toEqual({ start: [], stop: [] });
  expect(planResize('memory', 3000, [old, { size: 3000, running: true }])).toEqual({ start: [], stop: [old] });
});

test("the tasks' cap is never below their use or the target, and rises only for the target", () => {
  fc.assert(
    fc.property(size, size, size, (target, useMiB, slack) => {
      const capMiB = useMiB + slack;
      const next = nextCap(target, { capMiB, useMiB });
      expect(next).toBeGreaterThanOrEqual(Math.max(useMiB, target));
      expect(next).toBeLessThanOrEqual(Math.max(target, 256, Math.min(capMiB, useMiB + 256)));
    }),
    settings,
  );
});
