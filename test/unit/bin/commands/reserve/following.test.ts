import fc from 'fast-check';
import { planResize } from '../../../../../agent/core/claims/resize';
import { Failure } from '../../../../../bin/ecs-hpc/output/failure';
import { outdatedAmong } from '../../../../../bin/ecs-hpc/fleet/select/outdated';
import { planRollout, rollOut } from '../../../../../bin/ecs-hpc/commands/upgrade/rollout';
import { judgeWait } from '../../../../../bin/ecs-hpc/commands/reserve/following';
import { writeCost } from '../../../../../bin/ecs-hpc/fleet/send/write-cost';
import { figures, id, NOW, reservation, statusReply, target } from '../../fixtures';

describe('--wait', () => {
  const earlier = { instanceId: id(1), capacity: 'gpu', outcome: 'waiting', message: 'no room', commandId: 'c' };
  const judge = (answer, silentMs = 0) =>
    judgeWait({ name: 'cache', issuedAt: NOW }, earlier, { instance: target(1), ...answer }, silentMs);
  const seeing = (...reservations) => judge({ reply: statusReply({ reservations }) });

  test('goes on until all of it is held', () => {
    expect(seeing(reservation({ state: 'waiting', held: figures(1024) }))).toMatchObject({
      outcome: 'waiting',
      message: '"cache" holds 1 GiB of 25 GiB',
    });
    expect(seeing(reservation({ state: 'starting' })).outcome).toBe('waiting');
    expect(seeing(reservation())).toMatchObject({ outcome: 'done', commandId: 'c' });
  });

  test('fails when the reservation has ended', () => {
    expect(seeing().code).toBe('reservation-ended');
    expect(seeing(reservation({ state: 'releasing' })).code).toBe('reservation-ended');
  });

  test("does not take someone else's reservation of the name for its own", () => {
    const theirs = reservation({ issuedAt: new Date(NOW + 1).toISOString() });
    expect(seeing(theirs)).toMatchObject({ outcome: 'failed', code: 'reservation-replaced' });
  });

  test('sits out a reboot, but not a lasting silence or a terminated instance', () => {
    const offline = { failure: new Failure('ssm-offline', 'offline') };
    expect(judge(offline, 120_000)).toBe(earlier);
    expect(judge(offline, 3_600_000).code).toBe('ssm-offline');
    expect(judge({ failure: new Failure('unknown-to-ssm', 'gone') }).outcome).toBe('failed');
  });
});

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
    const refuse = async (wave) => wave.map((instance) => ({ instance, reply: { outcome: 'refused', message: '' } }));
    const results = await rollOut(planRollout(fleet(20)).waves, refuse, 1);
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
    const results = await rollOut(planRollout(fleet(20)).waves, async (wave) => {
      sent.push(...wave);
      return wave.map((instance) => ({
        instance,
        reply: { outcome: instance.instanceId === id(bad) ? 'refused' : 'done', message: '' },
      }));
    });
    expect(sent).toHaveLength(touched);
    expect(results).toHaveLength(20);
    for (const result of results.slice(touched)) {
      expect(result).toMatchObject({ outcome: 'skipped', message: expect.stringContaining(`stopped at ${id(bad)}`) });
    }
  });
});

test("the cost of a reservation covers the agent's slices, and an attribute for each", () => {
  fc.assert(
    fc.property(fc.integer({ min: 6, max: 20_000 }), (mib) => {
      const { start } = planResize('memory', mib, []);
      expect(writeCost('reserve', { Memory: `${mib}MiB` })(target(1))).toBeGreaterThanOrEqual(2 * start.length);
    }),
    { seed: 1 },
  );
  expect(writeCost('reserve', { Memory: '25GiB', DryRun: true })(target(1))).toBe(0);
});

describe('--outdated', () => {
  const template = (Version, LaunchTemplateId = 'lt-1') => ({ LaunchTemplateId, Version });
  const mixed = (LaunchTemplateSpecification, Overrides = []) => ({
    MixedInstancesPolicy: { LaunchTemplate: { LaunchTemplateSpecification, Overrides } },
  });
  const verdict = (group, member) =>
    outdatedAmong([
      {
        AutoScalingGroupName: 'gpu-group',
        ...group,
        Instances: [{ InstanceId: id(1), InstanceType: 'big', ...member }],
      },
    ])(target(1));
  const second = { LaunchTemplate: template('2') };

  test.each([
    [second, second, false],
    [{ LaunchTemplate: template('3') }, second, true],
    [{ LaunchTemplate: template('2', 'lt-2') }, second, true],
    [mixed(template('2')), second, false],
    [mixed(template('3')), second, true],
    [
      mixed(template('9', 'lt-9'), [{ InstanceType: 'big', LaunchTemplateSpecification: template('2') }]),
      second,
      false,
    ],
    [{ LaunchConfigurationName: 'a' }, { LaunchConfigurationName: 'a' }, false],
    [{ LaunchConfigurationName: 'b' }, {}, true],
    [second, { LaunchConfigurationName: 'a' }, true],
  ])('group %j, instance %j: %s', (group, member, outdated) => {
    expect(verdict(group, member)).toBe(outdated);
  });

  test('never guesses', () => {
    expect(verdict({ LaunchTemplate: template('$Latest') }, second)).toMatchObject({ code: 'unknown-launch-settings' });
    expect(verdict(second, { InstanceId: id(2) })).toMatchObject({ code: 'unknown-launch-settings' });
  });
});
