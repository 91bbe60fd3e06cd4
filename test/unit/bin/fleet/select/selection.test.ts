import fc from 'fast-check';
import { joinInstanceIds } from '../../../../../bin/ecs-hpc/commands/arguments';
import { parseChangeSelection, parseSelection } from '../../../../../bin/ecs-hpc/fleet/select/selection';
import { assembleFleet } from '../../../../../bin/ecs-hpc/fleet/select/targets';
import { MAX_DURATION_MS, parseCpu, parseDuration } from '../../../../../lib/model/quantities';
import { CPU, DURATION } from '../../../../../lib/model/verbs/values';
import { id, record, target } from '../../fixtures';

const ARN = 'arn:aws:ecs:eu-west-1:123456789012:cluster/batch';

describe('--instance', () => {
  test.each([
    [`reserve --instance ${id(1)} ${id(2)} cache`, `reserve --instance ${id(1)},${id(2)} cache`],
    [`reserve --instance=${id(1)} ${id(2)} ${id(3)}`, `reserve --instance=${id(1)},${id(2)},${id(3)}`],
    [`reserve --instance ${id(1)} i-cache`, `reserve --instance ${id(1)} i-cache`],
    [`reserve --instance ${id(1)} --json ${id(2)}`, `reserve --instance ${id(1)} --json ${id(2)}`],
  ])('takes the ids of `%s` and nothing else', (typed, joined) => {
    expect(joinInstanceIds(typed.split(' ')).join(' ')).toBe(joined);
  });

  test('may be repeated, with commas or white space, and counts an id once', () => {
    const instance = [`${id(1)},${id(2)},`, `${id(3)}\t${id(1)}\n`];
    expect(parseSelection({ cluster: 'c', instance }).instanceIds).toEqual([id(1), id(2), id(3)]);
  });
});

test("an ARN gives the cluster's name and region", () => {
  expect(parseSelection({ cluster: ARN })).toMatchObject({ cluster: 'batch', clusterArn: ARN, region: 'eu-west-1' });
});

test.each([
  [{ capacity: 'gpu' }, /--cluster NAME or set ECS_HPC_CLUSTER/],
  [{ cluster: 'c' }, /needs --capacity NAME or --instance ID/],
  [{ cluster: 'a/b', capacity: 'gpu' }, /"a\/b" is neither/],
  [{ cluster: ARN, capacity: 'gpu', region: 'us-east-1' }, /is in eu-west-1, but --region is us-east-1/],
  [{ cluster: 'c', capacity: 'gpu', region: 'us-east-1a' }, /"us-east-1a" is not a region/],
  [{ cluster: 'c', capacity: '' }, /capacity "" is not allowed/],
  [{ cluster: 'c', capacity: 'gpu or x' }, /"gpu or x" is not allowed/],
  [{ cluster: 'c', capacity: 'gpu', instance: [''] }, /--instance is empty/],
  [{ cluster: 'c', capacity: 'gpu', maxConcurrency: '0' }, /--max-concurrency "0" is not allowed; .* from 1 up/],
  [{ cluster: 'c', capacity: 'gpu', maxErrors: '101%' }, /--max-errors "101%" is not allowed/],
  [{ cluster: 'c', capacity: 'gpu', maxErrors: '' }, /--max-errors "" is not allowed/],
  [{ cluster: 'c', instance: ['i-123'] }, /"i-123" is not an EC2 instance id/],
])('a change with %j is refused', (options, message) => {
  expect(() => parseChangeSelection(options)).toThrow(message);
});

test('amounts reach the agent exactly as they were parsed', () => {
  const cpus = fc.oneof(fc.integer({ min: 1, max: 256 }), fc.integer({ min: 1 }));
  fc.assert(
    fc.property(cpus, fc.integer({ min: 0, max: MAX_DURATION_MS }), (units, ms) => {
      expect(parseCpu(CPU.spell(units))).toBe(units);
      expect(parseDuration(DURATION.spell(ms), { allowZero: true })).toBe(ms);
    }),
    { seed: 1 },
  );
});

describe('the fleet', () => {
  test('gives each selected instance that is no target its own cause', () => {
    const found = [target(1), { ...target(2), capacity: undefined }, target(3, 'cpu')];
    const selection = { cluster: 'c', capacity: 'gpu', instanceIds: [1, 2, 3, 4].map(id) };
    const { targets, nonTargets } = assembleFleet(selection, [record()], found);
    expect(targets.map(({ instanceId }) => instanceId)).toEqual([id(1)]);
    expect(
      Object.fromEntries(nonTargets.map(({ instance, failure }) => [instance.instanceId, failure.message])),
    ).toEqual({
      [id(2)]: expect.stringContaining('belongs to no capacity'),
      [id(3)]: expect.stringContaining('belongs to capacity "cpu", not "gpu"'),
      [id(4)]: expect.stringContaining('not registered in cluster "c"'),
    });
  });

  test('has an instance that registered twice once, by its connected entry', () => {
    const stale = { ...target(1), ecs: { ...target(1).ecs, agentConnected: false } };
    for (const found of [
      [stale, target(1)],
      [target(1), stale],
    ]) {
      expect(assembleFleet({ cluster: 'c' }, [record()], found).targets).toEqual([target(1)]);
    }
  });
});
