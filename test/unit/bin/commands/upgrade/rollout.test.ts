import { planRollout } from '../../../../../bin/ecs-hpc/commands/upgrade/rollout';
import { rollOut } from '../../../../../bin/ecs-hpc/fleet/send/waves';
import { Failure } from '../../../../../bin/ecs-hpc/output/failure';
import { id, statusReply, target } from '../../fixtures';

describe('upgrade', () => {
  const old = (number, state = 'ready') => ({
    instance: target(number),
    reply: statusReply({ state, agent: { version: '0.0.9', build: 'old' } }),
  });
  const fleet = (size) => Array.from({ length: size }, (_, index) => old(index));

  test('tries first on a healthy node that really changes', () => {
    const { settled, waves } = planRollout([
      { instance: target(1), reply: statusReply() },
      { instance: target(2), failure: new Failure('ssm-offline', 'offline') },
      { instance: target(3), reply: { outcome: 'refused', message: 'the agent is not running' } },
      old(4, 'degraded'),
      old(5),
    ]);
    expect(settled.map(({ outcome }) => outcome)).toEqual(['done', 'failed']);
    expect(waves).toEqual([[target(5)], [target(3), target(4)]]);
  });

  test('goes on past as many setbacks as --max-errors allows', async () => {
    const refuse = async (wave) => wave.map(({ instanceId }) => ({ instanceId, outcome: 'refused' }));
    const results = await rollOut(planRollout(fleet(20)).waves, refuse, { name: 'it', maxErrors: 1 });
    expect(results.filter(({ outcome }) => outcome === 'refused')).toHaveLength(11);
  });

  test('widens from one node to batches', () => {
    expect(planRollout(fleet(120)).waves.map(({ length }) => length)).toEqual([1, 10, 50, 50, 9]);
  });

  test.each([
    [0, 1],
    [4, 11],
  ])('stops when node %d rolls back, and names those it left alone', async (bad, touched) => {
    const sent = [];
    const results = await rollOut(
      planRollout(fleet(20)).waves,
      async (wave) => {
        sent.push(...wave);
        return wave.map(({ instanceId }) => ({ instanceId, outcome: instanceId === id(bad) ? 'refused' : 'done' }));
      },
      { name: 'it' },
    );
    expect(sent).toHaveLength(touched);
    expect(results).toHaveLength(20);
    for (const result of results.slice(touched)) {
      expect(result).toMatchObject({ outcome: 'skipped', message: expect.stringContaining(`stopped at ${id(bad)}`) });
    }
  });
});
