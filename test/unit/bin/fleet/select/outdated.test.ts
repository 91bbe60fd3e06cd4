import { outdatedAmong } from '../../../../../bin/ecs-hpc/fleet/select/outdated';
import { id, target } from '../../fixtures';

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
