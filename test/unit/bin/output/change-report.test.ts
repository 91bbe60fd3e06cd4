import { resultFor } from '../../../../bin/ecs-hpc/fleet/instance-result';
import { changeReport } from '../../../../bin/ecs-hpc/output/change-report';
import { id, PLAIN, target } from '../fixtures';

describe('a change', () => {
  test.each([
    [['done', 'skipped'], 'done', 0],
    [['done', 'waiting'], 'waiting', 3],
    [['waiting', 'refused'], 'refused', 1],
    [['refused', 'failed', 'done'], 'failed', 1],
  ])('with outcomes %j is %s and exits %d', (outcomes, outcome, exitCode) => {
    const results = outcomes.map((each, index) => resultFor(target(index), each, `cause ${index}`));
    const report = changeReport({ command: 'reserve', cluster: 'c' }, [], results, PLAIN);
    expect(report).toMatchObject({ exitCode, json: { outcome } });
    for (const [index, each] of outcomes.entries()) {
      expect(report.text).toMatch(new RegExp(`^${id(index)} +gpu +${each} +cause ${index}$`, 'm'));
    }
  });
});
