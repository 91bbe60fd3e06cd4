import { Duration, Lazy } from 'aws-cdk-lib/core';
import { addAgent, clusterStack, only, ownGroup, specOf, warningsOf, withCapacity } from '../fixtures';

const { minutes } = Duration;
const token = Lazy.number({ produce: () => 50 });
const warningIds = (stack) => warningsOf(stack).map((text) => /cdk-ecs-hpc:(\w+)/.exec(text)[1]);
const scalingOf = (stack) => only(stack, 'AWS::ECS::CapacityProvider').AutoScalingGroupProvider.ManagedScaling;

test.each([
  [{}, 15, []],
  [{ terminateIdleInstances: false }, undefined, []],
  [{ idleTimeout: minutes(1) }, 1, ['shortIdleTimeout']],
  [{ targetCapacityPercent: token }, undefined, []],
  [{ targetCapacityPercent: 80 }, undefined, ['targetCapacityBelow100']],
  [{ targetCapacityPercent: 80, idleTimeout: minutes(5) }, 5, ['targetCapacityBelow100', 'spareInstancesLeave']],
])('when idle instances of a capacity leave: %#', (props, idleMinutes, warnings) => {
  const { stack } = withCapacity(props);
  expect(specOf(stack).leaving).toEqual({
    maxUnavailablePercent: 20,
    idleTimeoutMs: idleMinutes && idleMinutes * 60_000,
    leavesEmptiedGroup: true,
  });
  expect(warningIds(stack)).toEqual(warnings);
});

test.each([
  [{ maxUnavailablePercent: 5 }, { maxUnavailablePercent: 5 }],
  [{ terminateIdleInstances: true }, { maxUnavailablePercent: 20, idleTimeoutMs: 900_000 }],
])('idle instances of your own group leave only if you ask: %j', (props, leaving) => {
  const base = clusterStack();
  addAgent(base, ownGroup(base), props);
  expect(specOf(base.stack).leaving).toEqual(leaving);
});

test.each([
  [{ startupTimeout: minutes(30) }, { InstanceWarmupPeriod: 1800 }, []],
  [{ startupTimeout: minutes(180) }, { InstanceWarmupPeriod: 10_000 }, ['startupOutlastsTasks']],
  [
    { instanceWarmupPeriod: minutes(0), minimumScalingStepSize: 2, maximumScalingStepSize: token },
    { InstanceWarmupPeriod: 0, MinimumScalingStepSize: 2, MaximumScalingStepSize: 50 },
    [],
  ],
])('managed scaling waits for the gate, and takes its steps: %#', (props, scaling, warnings) => {
  const { stack } = withCapacity(props);
  expect(scalingOf(stack)).toMatchObject(scaling);
  expect(warningIds(stack)).toEqual(warnings);
});

test.each([
  [{ idleTimeout: minutes(0) }, /idleTimeout is 0 seconds/],
  [{ idleTimeout: minutes(5), terminateIdleInstances: false }, /has no effect/],
  [{ maxUnavailablePercent: 0 }, /maxUnavailablePercent is 0; .* from 1 to 100/],
  [{ maxUnavailablePercent: token }, /maxUnavailablePercent is a token/],
  [{ instanceWarmupPeriod: minutes(200) }, /instanceWarmupPeriod is 12000 seconds/],
  [{ instanceWarmupPeriod: 300 }, /instanceWarmupPeriod is 300, not a Duration/],
  [{ maximumScalingStepSize: 10_001 }, /maximumScalingStepSize is 10001/],
  [{ minimumScalingStepSize: 5, maximumScalingStepSize: 4 }, /5, which is above .* 4/],
])('refuses bad props: %#', (props, cause) => expect(() => withCapacity(props)).toThrow(cause));
