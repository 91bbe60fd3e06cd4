import { Group } from '../../../../agent/platform/aws/group';

const template = (Version: string, LaunchTemplateId = 'lt-1') => ({ LaunchTemplate: { LaunchTemplateId, Version } });
const mixed = (version: string, Overrides = []) => ({
  MixedInstancesPolicy: {
    LaunchTemplate: { LaunchTemplateSpecification: template(version).LaunchTemplate, Overrides },
  },
});
const override = { InstanceType: 'g6.xlarge', LaunchTemplateSpecification: template('7', 'lt-2').LaunchTemplate };

function groupOf(member: object | undefined, group: object): Group {
  const calls = {
    describeInstances: async () => ({ AutoScalingInstances: member ? [{ InstanceType: 'g6.xlarge', ...member }] : [] }),
    describeGroups: async () => ({ AutoScalingGroups: [{ MinSize: 0, MaxSize: 1, DesiredCapacity: 1, ...group }] }),
  };
  return new Group(calls as never, async () => 'i-1');
}

test.each([
  ['the same version', template('1'), template('1'), false],
  ['a later version', template('1'), template('2'), true],
  ['another template', template('1'), template('1', 'lt-2'), true],
  ['a version that is only named', template('1'), template('$Latest'), false],
  ['a mixed policy', template('1'), mixed('2'), true],
  ["the template of this type's override", template('7', 'lt-2'), mixed('2', [override]), false],
  ['the same configuration', { LaunchConfigurationName: 'a' }, { LaunchConfigurationName: 'a' }, false],
  ['a configuration in place of a deleted one', {}, { LaunchConfigurationName: 'b' }, true],
  ['a template in place of a configuration', { LaunchConfigurationName: 'a' }, template('1'), true],
])('whether a group with %s launches otherwise', async (_, member, group, expected) => {
  expect((await groupOf(member, group).describe()).launchesOtherwise).toBe(expected);
});

test('an instance outside any group says so', async () => {
  await expect(groupOf(undefined, {}).describe()).rejects.toThrow('i-1 is in no Auto Scaling group');
});
