import { InvocationDoesNotExist } from '@aws-sdk/client-ssm';
import { findReply } from '../../../../../bin/ecs-hpc/features';
import { findFleet } from '../../../../../bin/ecs-hpc/fleet/select/find-fleet';
import { runDocument } from '../../../../../bin/ecs-hpc/fleet/send/run-document';
import { Session } from '../../../../../bin/ecs-hpc/fleet/session';
import { RELEASE } from '../../../../../lib/model/verbs/core';
import { awsError, id, record, target } from '../../fixtures';
import { Clock } from '../simulation/clock';

/* Fleets and delays beyond what the sandbox's real processes allow: scripted replies, and a fake clock. */

const DONE = JSON.stringify({ outcome: 'done', message: 'ok' });
const range = (size) => Array.from({ length: size }, (_, index) => index);

function scripted(handlers) {
  const session = new Session({ terminal: undefined, findReply }, { cluster: 'c' }, 'grantOperate');
  const { account } = session;
  const inputs = {};
  account.ecs.send = account.ssm.send = async ({ constructor: { name }, input }) => {
    const action = name.replace(/Command$/, '');
    inputs[action] = [...(inputs[action] ?? []), input];
    return handlers[action](input, inputs[action].length);
  };
  return { session, account, inputs };
}

function listed(CommandId, changes = {}) {
  const invocation = { CommandId, Status: 'Success', CommandPlugins: [{ Output: DONE }], ...changes };
  return { CommandInvocations: CommandId.split(' ').map((InstanceId) => ({ InstanceId, ...invocation })) };
}

const sent = ({ InstanceIds }) => ({ Command: { CommandId: InstanceIds.join(' ') } });
const WILLING = {
  DescribeInstanceInformation: ({ Filters }) => ({
    InstanceInformationList: Filters[0].Values.map((InstanceId) => ({ InstanceId, PingStatus: 'Online' })),
  }),
  SendCommand: sent,
  ListCommandInvocations: ({ CommandId }) => listed(CommandId),
};

async function run(targets, handlers = {}) {
  const { session, inputs } = scripted({ ...WILLING, ...handlers });
  const request = { verb: 'release', name: 'a', dryRun: false } as const;
  const answers = await new Clock().run(() => runDocument(session, targets, { verb: RELEASE, request }));
  return { answers, inputs, endings: answers.map(({ reply, failure }) => reply?.outcome ?? failure.code) };
}

test("each capacity's document goes out in commands that no refusal can cancel", async () => {
  const { endings, inputs } = await run([...range(120).map((number) => target(number)), target(500, 'cpu')]);
  expect(endings).toEqual(Array(121).fill('done'));
  const sentTo = (name) => inputs.SendCommand.filter((it) => it.DocumentName === name).flatMap((it) => it.InstanceIds);
  expect(sentTo('gpu-release')).toEqual(range(120).map(id));
  expect(sentTo('cpu-release')).toEqual([id(500)]);
  expect(inputs.SendCommand[0]).toMatchObject({ MaxErrors: '100%', DocumentVersion: '$LATEST' });
  expect(inputs.SendCommand[0].Parameters).toEqual({ Name: ['a'] });
});

test('instances that are unknown, offline or gone since the check do not sink their batch', async () => {
  const { endings } = await run(
    range(6).map((number) => target(number)),
    {
      DescribeInstanceInformation: () => ({
        InstanceInformationList: [1, 2, 3, 4, 5].map((number) => ({
          InstanceId: id(number),
          PingStatus: number === 1 ? 'ConnectionLost' : 'Online',
        })),
      }),
      SendCommand: (input) =>
        input.InstanceIds.includes(id(3)) ? Promise.reject(awsError('InvalidInstanceId')) : sent(input),
    },
  );
  expect(endings).toEqual(['unknown-to-ssm', 'ssm-offline', 'done', 'unknown-to-ssm', 'done', 'done']);
});

test('throttling is outlasted, up to a point', async () => {
  const throttledFor = (times) => ({
    SendCommand: (input, attempt) => (attempt <= times ? Promise.reject(awsError('ThrottlingException')) : sent(input)),
  });
  expect((await run([target(1)], throttledFor(8))).endings).toEqual(['done']);
  expect((await run([target(1)], throttledFor(Infinity))).endings).toEqual(['throttled']);
});

test('a change is sent again after a fault that may pass, but not for ever', async () => {
  const failing = (times) => ({
    SendCommand: (input, attempt) =>
      attempt <= times
        ? Promise.reject(Object.assign(awsError('InternalServerError'), { $fault: 'server' }))
        : sent(input),
  });
  expect((await run([target(1)], failing(2))).endings).toEqual(['done']);
  const { answers, inputs } = await run([target(1)], failing(Infinity));
  expect(inputs.SendCommand).toHaveLength(3);
  expect(answers[0].failure.message).toContain('may have been sent all the same');
});

test('a change that does not start is cancelled and sent again, and one that is running is left alone', async () => {
  const stuckAt = (Status) => ({
    ListCommandInvocations: ({ CommandId }) => listed(CommandId, { Status }),
    CancelCommand: () => ({}),
  });
  const { inputs } = await run([target(1)], stuckAt('Pending'));
  expect(inputs.CancelCommand).toEqual(Array(3).fill({ CommandId: id(1), InstanceIds: [id(1)] }));
  expect((await run([target(1)], stuckAt('InProgress'))).inputs.CancelCommand).toBeUndefined();
});

test('the doubt about a lost reply outlives a retry that finds the instance gone', async () => {
  const { answers } = await run([target(1)], {
    SendCommand: (_, attempt) => Promise.reject(awsError(attempt === 1 ? 'TimeoutError' : 'InvalidInstanceId')),
  });
  expect(answers[0].failure.message).toContain('may have been sent all the same');
});

test('polling goes on through an empty list, an outage, cut output and a lagging read', async () => {
  const { endings } = await run([target(1)], {
    ListCommandInvocations: ({ CommandId }, attempt) => {
      if (attempt === 1) return { CommandInvocations: [] };
      if (attempt === 2) throw awsError('TimeoutError');
      return listed(CommandId, { CommandPlugins: [{ Output: `${DONE.slice(0, 20)}---Output truncated---` }] });
    },
    GetCommandInvocation: (_, attempt) => {
      if (attempt === 1) throw new InvocationDoesNotExist({ message: '', $metadata: {} });
      return attempt === 2 ? { Status: 'InProgress' } : { Status: 'Success', StandardOutputContent: DONE };
    },
  });
  expect(endings).toEqual(['done']);
});

test.each([
  [{ Status: 'InProgress' }, /no answer came within 3m; command i-\w+ was sent and may still take effect/],
  [{ Status: 'TimedOut', StatusDetails: 'DeliveryTimedOut' }, /never ran \(DeliveryTimedOut\)/],
  [{ Status: 'Failed', StatusDetails: 'Failed' }, /gave no answer \(Failed: sh: ecs-hpc-agent: not found\)/],
])('a run that stays at %j is reported with its cause', async (state, cause) => {
  const { answers, inputs } = await run([target(1)], {
    ListCommandInvocations: ({ CommandId }) => listed(CommandId, { ...state, CommandPlugins: [] }),
    GetCommandInvocation: () => ({ ...state, StandardErrorContent: 'sh: ecs-hpc-agent: not found\n' }),
  });
  expect(answers[0].failure.message).toMatch(cause);
  expect(inputs.ListCommandInvocations.length).toBeLessThan(60);
});

describe('finding 250 instances', () => {
  const find = (reason) => {
    const { account, inputs } = scripted({
      ListContainerInstances: ({ nextToken = '0' }) => {
        const end = Number(nextToken) + 100;
        return {
          containerInstanceArns: range(250)
            .slice(end - 100, end)
            .map(id),
          nextToken: end < 250 ? `${end}` : undefined,
        };
      },
      DescribeContainerInstances: ({ containerInstances: [first, ...rest] }) => ({
        failures: [{ arn: first, reason }],
        containerInstances: rest.map((ec2InstanceId) => ({
          ec2InstanceId,
          status: 'DRAINING',
          attributes: [{ name: 'hpc.capacity', value: 'gpu' }],
        })),
      }),
      GetParametersByPath: ({ NextToken }) =>
        NextToken ? { Parameters: [{ Value: JSON.stringify(record()) }] } : { NextToken: 'more' },
    });
    return { fleet: findFleet(account), inputs };
  };

  test('reads every page, describes 100 at a time, and drops those that have just left', async () => {
    const { fleet, inputs } = find('MISSING');
    expect((await fleet).targets).toHaveLength(247);
    expect(inputs.DescribeContainerInstances.map((input) => input.containerInstances.length)).toEqual([100, 100, 50]);
  });

  test('fails rather than overlook one for any other reason', async () => {
    await expect(find('INTERNAL').fleet).rejects.toThrow(`could not describe ${id(0)} (INTERNAL)`);
  });
});
