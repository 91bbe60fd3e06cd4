import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { CfnParameter, Duration, Lazy, Size } from 'aws-cdk-lib/core';
import { GpuSpecSchema } from '../../../../agent/features/gpu/spec';
import { GpuFaultAction, MissingGpuAction } from '../../../../lib';
import { addAgent, clusterStack, ownGroup, specOf, types, userDataOf, warningsOf, withCapacity } from '../fixtures';

const machineImage = ec2.MachineImage.fromSsmParameter('/own/image');
const gpuSpecOf = (props) => specOf(withCapacity(props).stack).gpu;

test("by default a node waits for its own type's GPUs, checks ecs-init's list, and retires on a fault", () => {
  const instanceTypes = types('g6e.12xlarge', 'g6f.large', 'p5.48xlarge', 'g4ad.xlarge', 'm7i.xlarge');
  const { stack } = withCapacity({ instanceTypes, machineImage });
  expect(specOf(stack).gpu).toEqual({
    counts: { 'g6e.12xlarge': 4, 'g6f.large': 1, 'p5.48xlarge': 8, 'g4ad.xlarge': 0, 'm7i.xlarge': 0 },
    attempts: 10,
    intervalMs: 3000,
    onMissing: 'wait',
    onFault: 'retire',
    faultDrainMs: 3_600_000,
    checkIntervalMs: 60_000,
  });
  expect(userDataOf(stack)).toMatch(/ecs\.service\.d\/.*\n\[Service\]\nExecStartPre=.* gpu verify\n/);
});

test("every prop reaches the agent, on a group of the user's own too", () => {
  const base = clusterStack();
  const gpu = {
    expectedCount: 2,
    waitAttempts: 4,
    waitInterval: Duration.seconds(5),
    onMissing: MissingGpuAction.CONTINUE,
    onFault: GpuFaultAction.REPORT,
    healthCheckInterval: Duration.minutes(5),
    additionalFatalXids: [94, 94],
    ignoredXids: [109],
  };
  const instanceTypes = types('g5.12xlarge', 'm7i.8xlarge');
  addAgent(base, ownGroup(base), { instanceTypes, gpu, drainTimeout: Duration.minutes(1) });
  expect(GpuSpecSchema.parse(specOf(base.stack).gpu)).toEqual({
    counts: { 'g5.12xlarge': 2, 'm7i.8xlarge': 0 },
    otherCount: 2,
    attempts: 4,
    intervalMs: 5000,
    onMissing: 'continue',
    onFault: 'report',
    faultDrainMs: 60_000,
    checkIntervalMs: 300_000,
    additionalFatalXids: [94],
    ignoredXids: [109],
  });
});

test('a type that is a token is named at deployment', () => {
  const spec = gpuSpecOf(({ stack }) => {
    const instanceType = new ec2.InstanceType(new CfnParameter(stack, 'Type').valueAsString);
    const figures = { memory: Size.gibibytes(64), vCpuCount: 8, gpuCount: 2, architecture: 'x86_64' };
    return { instanceTypes: [instanceType], instanceTypeFigures: [{ instanceType, ...figures }] };
  });
  expect(spec.counts).toEqual({ Type: 2 });
});

test("NVIDIA GPUs on arm64 are watched under the user's image", () => {
  expect(gpuSpecOf({ instanceTypes: types('g5g.metal'), machineImage }).counts).toEqual({ 'g5g.metal': 2 });
});

test.each([
  ['no GPUs', { instanceTypes: types('m7i.xlarge') }],
  ['AMD GPUs', { instanceTypes: types('g4ad.xlarge'), machineImage }],
  ['none expected', { gpu: { expectedCount: 0 } }],
])('with %s, the user data has nothing of this', (_name, props) => {
  expect(userDataOf(withCapacity(props).stack)).not.toMatch(/"gpu":|gpu verify/);
});

test('expecting more than a type has is a warning', () => {
  const { stack } = withCapacity({ gpu: { expectedCount: 2 } });
  expect(warningsOf(stack)).toEqual([expect.stringMatching(/expectedCount is 2, but g6e.4xlarge has 1/)]);
});

test("hpc.gpu counts towards ECS's ten attributes", () => {
  const { stack, capacity } = withCapacity();
  const attributes = JSON.stringify({ ...[...'abcdef'] });
  capacity.autoScalingGroup.addUserData(`echo 'ECS_INSTANCE_ATTRIBUTES=${attributes}' >> /etc/ecs/ecs.config`);
  expect(() => userDataOf(stack)).toThrow(/needs 5 .*hpc\.gpu.*remove 1/);
});

test.each([
  [{ expectedCount: -1 }, /gpu.expectedCount is -1; give a whole number from 0 to 64/],
  [{ expectedCount: Lazy.number({ produce: () => 1 }) }, /gpu.expectedCount is a token/],
  [{ waitAttempts: 0 }, /gpu.waitAttempts is 0/],
  [{ waitInterval: Duration.millis(500) }, /gpu.waitInterval is 0.5 seconds/],
  [{ healthCheckInterval: Duration.days(2) }, /gpu.healthCheckInterval .* to 1d/],
  [{ onMissing: MissingGpuAction.CONTINUE, waitAttempts: 300 }, /round of 15m, so startupTimeout \(15m\)/],
  [{ onFault: GpuFaultAction.REPORT, faultDrainTimeout: Duration.hours(1) }, /no effect when gpu.onFault is REPORT/],
  [{ additionalFatalXids: [31] }, /has 31, which a bug in any task can cause/],
  [{ additionalFatalXids: [94], ignoredXids: [94] }, /Xid 94 is in both/],
  [{ ignoredXids: [63, 1.5] }, /gpu.ignoredXids\[1\] is 1.5/],
])('%j is refused', (gpu, message) => {
  expect(() => withCapacity({ gpu })).toThrow(message);
});

test('settings for GPUs that no type has are refused', () => {
  const props = { instanceTypes: types('g4ad.xlarge'), machineImage, gpu: { expectedCount: 1 } };
  expect(() => withCapacity(props)).toThrow(/none of instanceTypes \(g4ad.xlarge\) has an NVIDIA GPU/);
});
