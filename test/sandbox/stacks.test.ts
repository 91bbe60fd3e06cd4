import type { Sandbox } from '.';
import { addInstance, association, SSM_AGENT, startFixture, withAssembly } from './fixture';

const parameter = (Name: string, Value: unknown = 'x', more = {}) => ({
  Type: 'AWS::SSM::Parameter',
  Properties: { Name, Value },
  ...more,
});
const definition = (Image: string) => ({
  Type: 'AWS::ECS::TaskDefinition',
  Properties: { Family: 'job', ContainerDefinitions: [{ Name: 'main', Image, MemoryReservation: 100 }] },
});
const grant = (Action: string) => [{ Effect: 'Allow', Action, Resource: '*' }];
const broken = (...DependsOn: string[]) => parameter('/broken', '{{}}', { DependsOn });
const gate = (who: string) => ({ ...association(who, { WaitForSuccessTimeoutSeconds: 60 }), DependsOn: 'Policy' });

const deploy = (sandbox: Sandbox, options, timeoutMs?: number) =>
  withAssembly(options, (app) => sandbox.deploy(app, { timeoutMs }));
const may = (sandbox: Sandbox, action: string) =>
  sandbox.iam.allows(sandbox.iam.callerOf(sandbox.instances[0].credentials.accessKeyId), { action, resource: '*' });
const succeed = async () => ({ code: 0, stdout: '', stderr: '' });

/** The events of the stack `App` from now on, without those that only begin something. */
function watch(sandbox: Sandbox): string[] {
  const seen = [];
  sandbox.deployer.onEvent = ({ stack, logicalId, status }) => {
    if (stack === 'App' && !status.endsWith('IN_PROGRESS')) seen.push(`${logicalId} ${status}`);
  };
  return seen;
}

test('resources are made in dependency order, and deleted in the reverse of it after all else', async () => {
  const sandbox = await startFixture();
  const seen = watch(sandbox);
  const resources = {
    D: parameter('/d', 'x', { DependsOn: 'C' }),
    C: parameter('/c', { 'Fn::Sub': '${B.Value} ${!Literal}' }),
    B: parameter('/b', { 'Fn::GetAtt': ['A', 'Value'] }),
    A: parameter('/a'),
    Kept: parameter('/kept', { Ref: 'D' }, { DeletionPolicy: 'Retain' }),
  };
  await deploy(sandbox, { resources });
  await deploy(sandbox, { resources: { Job: definition('newer') } });
  expect(seen.filter((it) => it !== 'Job DELETE_COMPLETE')).toEqual([
    ...['A', 'B', 'C', 'D', 'Kept'].map((id) => `${id} CREATE_COMPLETE`),
    ...['App', 'Job', 'Parameter'].map((id) => `${id} UPDATE_COMPLETE`),
    'Kept DELETE_SKIPPED',
    ...['D', 'C', 'B', 'A'].map((id) => `${id} DELETE_COMPLETE`),
    'App UPDATE_COMPLETE',
  ]);
  expect(sandbox.parameters.names()).toEqual(['/app/job', '/kept']);
  expect(['job:1', 'job:2'].map((it) => sandbox.ecs.definitions.get(it).status)).toEqual(['INACTIVE', 'ACTIVE']);
});

test('while a resource is awaited, only what depends on it and the cleanup are held back', async () => {
  const Old = {
    Type: 'AWS::IAM::Policy',
    Properties: { Roles: [{ Ref: 'Role1234ABCD' }], PolicyDocument: { Statement: grant('s3:Old') } },
  };
  const sandbox = await startFixture({ statements: grant('s3:Former'), resources: { Old } });
  await addInstance(sandbox, { runCommand: succeed });
  sandbox.faults.associationDelayMs = Infinity;
  const resources = { Gate: gate('you'), After: parameter('/after', { Ref: 'Gate' }), Beside: parameter('/beside') };
  const deployed = deploy(sandbox, { statements: [...SSM_AGENT, ...grant('s3:New')], resources });
  const state = () => [sandbox.parameters.names(), ['s3:Former', 's3:Old', 's3:New'].filter((it) => may(sandbox, it))];
  expect(state()).toEqual([
    ['/app/job', '/beside'],
    ['s3:Old', 's3:New'],
  ]);
  sandbox.faults.clear();
  await deployed;
  expect(state()).toEqual([['/app/job', '/beside', '/after'], ['s3:New']]);
});

test('a failure restores the former template, with its grants, its image and what was replaced', async () => {
  const sandbox = await startFixture({ statements: grant('s3:Former'), resources: { Old: parameter('/old') } });
  const { launch } = await addInstance(sandbox);
  sandbox.parameters.releaseImages();
  const resources = { Job: definition('newer'), New: parameter('/new'), Bad: broken('Group', 'Parameter', 'New') };
  await expect(deploy(sandbox, { userData: 'echo second', statements: grant('s3:New'), resources })).rejects.toThrow(
    /UPDATE_ROLLBACK_COMPLETE\): Bad: .*cannot contain/,
  );
  expect(sandbox.parameters.names()).toEqual(['/app/job', '/old']);
  expect(sandbox.parameters.valueOf('/app/job')).toMatch(/job:1$/);
  expect(['job:1', 'job:2'].map((it) => sandbox.ecs.definitions.get(it).status)).toEqual(['ACTIVE', 'INACTIVE']);
  expect([may(sandbox, 's3:Former'), may(sandbox, 's3:New')]).toEqual([true, false]);
  expect((await addInstance(sandbox)).launch).toMatchObject({
    ...launch,
    source: { LaunchTemplate: { Version: '3' } },
  });
});

test('a failure cancels what is in progress, and a rollback can fail too', async () => {
  const options = (who, more = {}) => ({ statements: SSM_AGENT, resources: { Gate: gate(who), ...more } });
  const sandbox = await startFixture(options('first'));
  await addInstance(sandbox, { runCommand: async () => ({ code: 1, stdout: '', stderr: '' }) });
  const seen = watch(sandbox);
  await expect(deploy(sandbox, options('second', { Bad: broken() }))).rejects.toThrow('UPDATE_ROLLBACK_FAILED): Bad');
  expect(seen).toEqual(['Bad CREATE_FAILED', 'Gate UPDATE_FAILED', 'Gate UPDATE_FAILED', 'App UPDATE_ROLLBACK_FAILED']);
});

test('a resource with a name of its own cannot be replaced', async () => {
  const document = (Name, description) => ({
    resources: { Plain: { Type: 'AWS::SSM::Document', Properties: { Name, Content: { description } } } },
  });
  const sandbox = await startFixture(document('one', 'a'));
  await expect(deploy(sandbox, document('one', 'b'))).rejects.toThrow('custom-named resource');
  await deploy(sandbox, document('two', 'b'));
  expect(sandbox.documents.get('two').content).toEqual({ description: 'b' });
  expect(() => sandbox.documents.get('one')).toThrow('does not exist');
});

test('a circular dependency is refused', async () => {
  const resources = { A: parameter('/a', { Ref: 'B' }), B: parameter('/b', { Ref: 'A' }) };
  await expect(startFixture({ resources })).rejects.toThrow('circular dependency between A, B');
});

test('a deploy waits for the one before it, and need not be awaited', async () => {
  const sandbox = await startFixture({ statements: SSM_AGENT });
  await addInstance(sandbox, { runCommand: succeed });
  const seen = watch(sandbox);
  await withAssembly({ statements: SSM_AGENT, resources: { Gate: gate('you'), Bad: broken('Gate') } }, (app) => {
    sandbox.deploy(app);
  });
  await deploy(sandbox, { statements: SSM_AGENT });
  expect(seen.filter((it) => it.startsWith('App'))).toEqual(['App UPDATE_ROLLBACK_COMPLETE', 'App UPDATE_COMPLETE']);
});

test('a failed creation leaves nothing, and each creation has a stack id of its own', async () => {
  const options = { resources: { Id: parameter('/id', { Ref: 'AWS::StackId' }) } };
  const sandbox = await startFixture(options);
  const first = sandbox.parameters.valueOf('/id');
  await deploy(sandbox, { ...options, greeting: 'goodbye' });
  expect(sandbox.parameters.valueOf('/id')).toBe(first);
  await sandbox.destroy();
  expect([sandbox.parameters.names(), sandbox.outputs]).toEqual([[], {}]);
  await expect(deploy(sandbox, { resources: { Bad: broken('Parameter', 'Group') } })).rejects.toThrow(
    '(ROLLBACK_COMPLETE)',
  );
  expect([sandbox.parameters.names(), sandbox.autoScaling.groups.size]).toEqual([[], 0]);
  await deploy(sandbox, options);
  expect(sandbox.parameters.valueOf('/id')).toMatch(/:stack\/App\/[\w-]{36}$/);
  expect(sandbox.parameters.valueOf('/id')).not.toBe(first);
});

test('a named resource cannot move to another logical id', async () => {
  const sandbox = await startFixture({ resources: { Old: parameter('/a', 'old') } });
  await expect(deploy(sandbox, { resources: { New: parameter('/a', 'new') } })).rejects.toThrow('/a already exists');
  expect(sandbox.parameters.valueOf('/a')).toBe('old');
});

describe('a service', () => {
  const withService = (image: string, DeploymentConfiguration = {}) => ({
    resources: {
      Job: definition(image),
      Web: {
        Type: 'AWS::ECS::Service',
        Properties: { Cluster: 'main', TaskDefinition: { Ref: 'Job' }, DesiredCount: 1, DeploymentConfiguration },
      },
    },
  });
  const revisions = (node) => node.tasks().map(({ definition, lastStatus }) => `${definition.revision} ${lastStatus}`);

  async function start() {
    const sandbox = await startFixture(withService('first'));
    const node = await addInstance(sandbox);
    sandbox.faults.taskDelayMs = { start: Infinity };
    return { sandbox, node };
  }

  test('holds the deploy until it is steady, and its former task definition lasts until then', async () => {
    const { sandbox, node } = await start();
    const deployed = deploy(sandbox, withService('second'));
    expect([revisions(node), sandbox.ecs.definitions.get('job:1').status]).toEqual([
      ['1 RUNNING', '2 PENDING'],
      'ACTIVE',
    ]);
    sandbox.faults.clear();
    await deployed;
    expect([revisions(node), sandbox.ecs.definitions.get('job:1').status]).toEqual([['2 RUNNING'], 'INACTIVE']);
  });

  test('that is not steady in time is rolled back', async () => {
    const { sandbox, node } = await start();
    const deployed = deploy(sandbox, withService('second'), 0);
    sandbox.faults.clear();
    await expect(deployed).rejects.toThrow('(UPDATE_ROLLBACK_COMPLETE): Web: did not stabilize');
    expect(revisions(node)).toEqual(['1 RUNNING']);
  });

  test('fails the deploy when its circuit breaker trips', async () => {
    const { sandbox, node } = await start();
    const others = [await addInstance(sandbox), await addInstance(sandbox)];
    const deployed = deploy(sandbox, withService('second', { DeploymentCircuitBreaker: { Enable: true } }));
    for (let count = 0; count < 3; count++) {
      const host = [node, ...others].find((it) => revisions(it).includes('2 PENDING'));
      await host.endTask(host.tasks().at(-1).arn, 1);
    }
    await expect(deployed).rejects.toThrow('(UPDATE_ROLLBACK_COMPLETE): Web: ECS Deployment Circuit Breaker');
  });

  test('is deleted only once its tasks have stopped', async () => {
    const { sandbox } = await start();
    sandbox.faults.taskDelayMs = { stop: Infinity };
    await expect(sandbox.destroy({ timeoutMs: 0 })).rejects.toThrow(/Web: .*has not stopped/);
    expect(sandbox.ecs.definitions.get('job:1').status).toBe('ACTIVE');
  });
});

test('a destroy empties a group after its provider has gone, and keeps what the group depends on until then', async () => {
  const Legacy = {
    Type: 'AWS::AutoScaling::AutoScalingGroup',
    Properties: {
      AutoScalingGroupName: 'legacy',
      MinSize: '1',
      MaxSize: '2',
      LaunchConfigurationName: { Ref: 'Configuration' },
    },
    DependsOn: 'Policy',
  };
  const sandbox = await startFixture({ statements: grant('s3:Needed'), resources: { Legacy } });
  const { autoScaling, ecs } = sandbox;
  const [kept, other] = [await addInstance(sandbox, { capacity: 'legacy' }), await addInstance(sandbox)];
  autoScaling.member(kept.id).isProtected = true;
  await expect(sandbox.destroy({ timeoutMs: 50 })).rejects.toThrow(`the group still has ${kept.id} (protected)`);
  expect([...autoScaling.groups.values()]).toMatchObject([{ name: 'legacy', minSize: 0, maxSize: 0 }]);
  expect([kept.terminated, other.terminated, ecs.hasCapacityProvider('provider')]).toEqual([false, true, false]);
  expect([may(sandbox, 's3:Needed'), sandbox.outputs.Cluster]).toEqual([true, 'main']);

  await Promise.all([sandbox.destroy(), kept.terminate()]);
  expect([may(sandbox, 's3:Needed'), autoScaling.groups.size, sandbox.outputs]).toEqual([false, 0, {}]);
});
