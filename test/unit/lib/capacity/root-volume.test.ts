import * as kms from 'aws-cdk-lib/aws-kms';
import { CfnParameter, Size, Stack } from 'aws-cdk-lib/core';
import { launchData, only, specOf, types, warningsOf, withCapacity } from '../fixtures';

const CPU = { instanceTypes: types('m7i.large') };
const volumeOf = (stack) => launchData(stack).BlockDeviceMappings[0].Ebs;

test.each([
  [{}, 1000, 4000],
  [CPU, undefined, undefined],
  [{ rootVolumeThroughput: 125 }, undefined, undefined],
  [{ rootVolumeIops: 3000 }, 750, undefined],
  [{ ...CPU, rootVolumeIops: 50_000 }, undefined, 50_000],
  [{ ...CPU, rootVolumeThroughput: 2000, rootVolumeSize: Size.gibibytes(30) }, 2000, 8000],
])('speed %# is %s', (props, throughput, iops) => {
  const { Throughput, Iops } = volumeOf(withCapacity(props).stack);
  expect([Throughput, Iops]).toEqual([throughput, iops]);
});

test("the GPU types' default outdates no node of 125 MiB/s, and another speed does", () => {
  const [slow, usual, other] = [125, undefined, 600].map(
    (rootVolumeThroughput) => specOf(withCapacity({ rootVolumeThroughput }).stack).stack.launch,
  );
  expect(usual).toEqual(slow);
  expect(other.settings).not.toBe(slow.settings);
});

const ELSEWHERE = 'arn:aws:kms:us-east-1:111122223333:key/1234';

test.each([
  [{ rootVolumeThroughput: 2001 }, 'rootVolumeThroughput (in MiB/s) is 2001; give a whole number from 125 to 2000'],
  [{ rootVolumeIops: 2999 }, 'rootVolumeIops is 2999; give a whole number from 3000 to 80000'],
  [{ rootVolumeIops: 3000, rootVolumeThroughput: 751 }, 'gp3 needs 3004'],
  [{ rootVolumeIops: 50_001 }, 'gp3 allows 50000 on 100 GiB; lower it, or give a rootVolumeSize of 101 GiB'],
  [({ stack }) => ({ rootVolumeIops: new CfnParameter(stack, 'P', { type: 'Number' }).valueAsNumber }), 'is a token'],
  [({ stack }) => ({ rootVolumeEncryptionKey: kms.Key.fromKeyArn(stack, 'Key', ELSEWHERE) }), 'is in us-east-1'],
  [({ stack }) => ({ rootVolumeEncryptionKey: new kms.Key(stack, 'Key', { keySpec: kms.KeySpec.RSA_2048 }) }), 'RSA'],
  [{ dockerOnInstanceStore: true, instanceStore: false }, 'instanceStore is false'],
  [{ ...CPU, dockerOnInstanceStore: true }, 'dockerOnInstanceStore is true, but there are no local NVMe disks'],
])('bad input %# is refused', (props, message) => {
  expect(() => withCapacity(props, { env: { account: '111122223333', region: 'eu-west-1' } })).toThrow(message);
});

test("a key in an earlier stack lets only Auto Scaling's role in, with no cycle", () => {
  let key: kms.Key;
  const { stack } = withCapacity(({ app }) => {
    key = new kms.Key(new Stack(app, 'Keys'), 'Key');
    return { rootVolumeEncryptionKey: key };
  });
  expect(volumeOf(stack).KmsKeyId).toMatch(/^Keys:/);
  const [, ...added] = only(key.stack, 'AWS::KMS::Key').KeyPolicy.Statement;
  const role = 'arn:aws:iam::111122223333:role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling';
  const Condition = { ArnEquals: { 'aws:PrincipalArn': role } };
  expect(added).toMatchObject([
    { Action: expect.arrayContaining(['kms:Decrypt', 'kms:GenerateDataKey*']), Condition },
    { Action: 'kms:CreateGrant', Condition: { ...Condition, Bool: { 'kms:GrantIsForAWSResource': true } } },
  ]);
  expect(warningsOf(stack)).toEqual([]);
});

test("an imported key's policy is out of reach, and a warning says what it needs", () => {
  const { stack } = withCapacity(({ stack }) => ({
    rootVolumeEncryptionKey: kms.Key.fromKeyArn(stack, 'K', ELSEWHERE),
  }));
  expect(warningsOf(stack)).toEqual([expect.stringContaining('AWSServiceRoleForAutoScaling')]);
});

test('dockerOnInstanceStore brings the volume with it', () => {
  expect(specOf(withCapacity({ dockerOnInstanceStore: true }).stack).hardware).toEqual({
    instanceStore: { minDisks: 1 },
    dockerOnInstanceStore: true,
  });
});
