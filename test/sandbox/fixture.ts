import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { Sandbox } from '.';

/* A small assembly, written out here so that the sandbox's own tests owe nothing to the library. */

export const ASSET = 'The quick brown fox';

const group = (launch) => ({
  Type: 'AWS::AutoScaling::AutoScalingGroup',
  Properties: {
    MinSize: '1',
    MaxSize: '4',
    Tags: [{ Key: 'team', Value: 'blue', PropagateAtLaunch: true }],
    ...launch,
  },
});

function template({ userData = 'echo first', greeting = 'hello', statements = [], resources = {} }) {
  const UserData = {
    'Fn::Base64': { 'Fn::Sub': [`${userData} \${Name}`, { Name: { 'Fn::ImportValue': 'cluster' } }] },
  };
  return {
    Parameters: { Image: { Type: 'AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>', Default: '/aws/service/image' } },
    Resources: {
      Role1234ABCD: { Type: 'AWS::IAM::Role' },
      Policy: {
        Type: 'AWS::IAM::Policy',
        Properties: { Roles: [{ Ref: 'Role1234ABCD' }], PolicyDocument: { Statement: statements } },
      },
      Profile: { Type: 'AWS::IAM::InstanceProfile', Properties: { Roles: [{ Ref: 'Role1234ABCD' }] } },
      Template: {
        Type: 'AWS::EC2::LaunchTemplate',
        Properties: {
          LaunchTemplateData: {
            ImageId: { Ref: 'Image' },
            InstanceType: 'g6e.4xlarge',
            UserData,
            IamInstanceProfile: { Arn: { 'Fn::GetAtt': ['Profile', 'Arn'] } },
          },
        },
      },
      Configuration: {
        Type: 'AWS::AutoScaling::LaunchConfiguration',
        Properties: { InstanceType: 'c5.large', UserData, IamInstanceProfile: { Ref: 'Profile' } },
      },
      Group: group({
        AutoScalingGroupName: 'group',
        LaunchTemplate: {
          LaunchTemplateId: { Ref: 'Template' },
          Version: { 'Fn::GetAtt': ['Template', 'LatestVersionNumber'] },
        },
      }),
      Legacy: group({ AutoScalingGroupName: 'legacy', LaunchConfigurationName: { Ref: 'Configuration' }, Tags: [] }),
      Provider: {
        Type: 'AWS::ECS::CapacityProvider',
        Properties: { Name: 'provider', AutoScalingGroupProvider: { AutoScalingGroupArn: { Ref: 'Group' } } },
      },
      Association: {
        Type: 'AWS::ECS::ClusterCapacityProviderAssociations',
        Properties: { Cluster: { 'Fn::ImportValue': 'cluster' }, CapacityProviders: [{ Ref: 'Provider' }] },
      },
      Job: {
        Type: 'AWS::ECS::TaskDefinition',
        Properties: { Family: 'job', ContainerDefinitions: [{ Name: 'main', Image: 'job', MemoryReservation: 100 }] },
      },
      Logs: { Type: 'AWS::Logs::LogGroup', Properties: { LogGroupName: 'logs' } },
      Parameter: { Type: 'AWS::SSM::Parameter', Properties: { Name: '/app/job', Value: { Ref: 'Job' } } },
      Document: {
        Type: 'AWS::SSM::Document',
        Properties: {
          Name: 'greet',
          UpdateMethod: 'NewVersion',
          Content: {
            schemaVersion: '2.2',
            parameters: {
              Who: { type: 'String', allowedPattern: '^[a-z ]+$' },
              Loud: { type: 'String', default: 'false', allowedValues: ['true', 'false'] },
            },
            mainSteps: [
              { action: 'aws:runShellScript', name: 'run', inputs: { runCommand: [`${greeting} {{ Who }} {{Loud}}`] } },
            ],
          },
        },
      },
      ...resources,
    },
    Outputs: { Logs: { Value: { 'Fn::GetAtt': ['Logs', 'Arn'] } } },
  };
}

/** What the SSM agent needs for associations. */
export const SSM_AGENT = [
  'ListInstanceAssociations',
  'GetDocument',
  'UpdateInstanceAssociationStatus',
  'PutComplianceItems',
].map((name) => ({ Effect: 'Allow', Action: `ssm:${name}`, Resource: '*' }));

/** Runs the document `greet` on the instances of `group`. */
export const association = (who: string, properties = {}) => ({
  Type: 'AWS::SSM::Association',
  Properties: {
    Name: { Ref: 'Document' },
    DocumentVersion: '$LATEST',
    Parameters: { Who: [who] },
    Targets: [{ Key: 'tag:team', Values: ['blue'] }],
    ...properties,
  },
});

/** Calls `use` with a two-stack assembly that exists until it is done. */
export async function withAssembly(options, use) {
  const stack = (name, dependencies) => ({
    type: 'aws:cloudformation:stack',
    environment: options.environment ?? 'aws://unknown-account/unknown-region',
    properties: { templateFile: `${name}.json` },
    dependencies,
  });
  const destination = { bucketName: 'assets-${AWS::Region}', objectKey: 'fox.txt' };
  const files = {
    'manifest.json': {
      artifacts: {
        App: stack('app', ['Base', 'Assets']),
        Base: stack('base', []),
        Assets: { type: 'cdk:asset-manifest', properties: { file: 'assets.json' } },
      },
    },
    'assets.json': { files: { fox: { source: { path: 'fox.txt' }, destinations: { here: destination } } } },
    'base.json': {
      Resources: { Cluster: { Type: 'AWS::ECS::Cluster', Properties: { ClusterName: 'main' } } },
      Outputs: { Cluster: { Value: { Ref: 'Cluster' }, Export: { Name: 'cluster' } } },
    },
    'app.json': template(options),
  };
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'assembly-'));
  try {
    for (const [name, content] of Object.entries(files))
      fs.writeFileSync(path.join(folder, name), JSON.stringify(content));
    fs.writeFileSync(path.join(folder, 'fox.txt'), ASSET);
    return await use(folder);
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

const started: Sandbox[] = [];
afterEach(() => Promise.all(started.splice(0).map((sandbox) => sandbox.stop())));

/** Stopped when the test ends. */
export async function startFixture(options = {}, sandboxOptions = {}): Promise<Sandbox> {
  started.push(await withAssembly(options, (app) => Sandbox.start({ app, ...sandboxOptions })));
  return started.at(-1);
}

/** An instance of 1000 MiB and 2 vCPUs, in the cluster `main`. */
export async function addInstance(sandbox: Sandbox, { config = '', ...options } = {}) {
  const node = await sandbox.launchExternal(options);
  node.register(`ECS_CLUSTER=main\n${config}`, 1000 * 1024, 2);
  return node;
}

export async function until(check) {
  const deadline = Date.now() + 30_000;
  while (!(await check())) {
    if (Date.now() > deadline) throw new Error(`timed out waiting for ${check}`);
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
}
