import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { promisify } from 'node:util';
import { capacityRecordsPath } from '../../lib/model/capacity-record';
import { NODE_PATHS } from '../../lib/model/layout';
import { CORE_VERBS } from '../../lib/model/verbs/core';
import { filesWrittenBy } from '../sandbox/node/user-data';
import { offlineEnv } from '../support/offline-env';
import { requireIsolation, requireTools, Service } from './bed';

/* A user's first deploy: the real CDK CLI against moto. docs/testing.md lists what moto skips. */

const REPOSITORY = path.join(__dirname, '../..');
const STACK = 'EcsHpcExample';
/** The run's network is its own, and this port is below those that the kernel hands to other tests. */
const PORT = 5555;

let moto: Service;
let folder: string;
let env: NodeJS.ProcessEnv;

async function run(program: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)(program, args, { cwd: REPOSITORY, env })).stdout;
}

const aws = async (...args: string[]) => JSON.parse(await run('aws', ...args, '--output=json'));
const cdk = (...args: string[]) =>
  run(path.join(REPOSITORY, 'node_modules/.bin/cdk'), ...args, '--no-notices', `--output=${folder}/cdk.out`);

beforeAll(async () => {
  requireIsolation();
  requireTools('moto_server', 'aws');
  folder = fs.mkdtempSync(path.join(os.tmpdir(), 'deploy-'));
  env = {
    ...offlineEnv(),
    AWS_ENDPOINT_URL: `http://127.0.0.1:${PORT}`,
    // moto finds a template's bucket only in a URL that says "localhost".
    AWS_ENDPOINT_URL_S3_FOR_CLOUDFORMATION: `http://localhost:${PORT}`,
    CDK_HOME: folder,
    HOME: folder,
  };
  moto = await Service.start(['moto_server', '-H', '127.0.0.1', '-p', String(PORT)], {
    log: path.join(folder, 'moto.log'),
    env,
    probe: () => fetch(`${env.AWS_ENDPOINT_URL}/moto-api/`).then((response) => response.text()),
  });
  await cdk('bootstrap', 'aws://123456789012/us-east-1');
  // moto fills in a stack's outputs only when it is created without a change set.
  await cdk('deploy', STACK, '--require-approval=never', '--method=direct');
}, 300_000);

afterAll(() => moto?.stop());

async function describeStack() {
  const [stack] = (await aws('cloudformation', 'describe-stacks', `--stack-name=${STACK}`)).Stacks;
  const outputs = Object.fromEntries(stack.Outputs.map(({ OutputKey, OutputValue }) => [OutputKey, OutputValue]));
  return { status: stack.StackStatus, outputs };
}

test('the outputs lead to a cluster, a record of the capacity, and every document', async () => {
  const { status, outputs } = await describeStack();
  expect(status).toBe('CREATE_COMPLETE');
  const { clusters } = await aws('ecs', 'describe-clusters', `--clusters=${outputs.ClusterName}`);
  expect(clusters).toMatchObject([{ status: 'ACTIVE' }]);

  const { Parameter } = await aws('ssm', 'get-parameter', `--name=${capacityRecordsPath(outputs.ClusterName)}/gpu`);
  const record = JSON.parse(Parameter.Value);
  expect(record).toMatchObject({ capacity: 'gpu', agentBuild: expect.any(String) });
  const { AutoScalingGroups } = await aws('autoscaling', 'describe-auto-scaling-groups');
  expect(AutoScalingGroups).toMatchObject([{ AutoScalingGroupName: record.autoScalingGroup, MaxSize: 4 }]);

  for (const { name: verb } of CORE_VERBS) {
    expect(Object.values(outputs)).toContain(record.documents[verb]);
    const { Content } = await aws('ssm', 'get-document', `--name=${record.documents[verb]}`);
    // moto hands the content back as the template had it, where AWS makes it a string.
    expect(Content.mainSteps[0].inputs.runCommand.join('\n')).toContain(`ecs-hpc-agent ${verb}`);
  }
});

test("an instance's user data names an archive that is in S3, with that checksum, and task definitions that exist", async () => {
  const { outputs } = await describeStack();
  const [group] = (await aws('autoscaling', 'describe-auto-scaling-groups')).AutoScalingGroups;
  await run(
    'aws',
    'autoscaling',
    'set-desired-capacity',
    `--auto-scaling-group-name=${group.AutoScalingGroupName}`,
    '--desired-capacity=1',
  );
  const [{ InstanceId }] = (await aws('autoscaling', 'describe-auto-scaling-instances')).AutoScalingInstances;
  const { UserData } = await aws(
    'ec2',
    'describe-instance-attribute',
    `--instance-id=${InstanceId}`,
    '--attribute=userData',
  );
  const userData = Buffer.from(UserData.Value, 'base64').toString();

  const setting = (name: string) => new RegExp(`^${name}='(.*)'$`, 'm').exec(userData)[1];
  const archive = path.join(folder, 'agent.tar.gz');
  await run('aws', 's3', 'cp', setting('AGENT_SOURCE'), archive);
  expect(createHash('sha256').update(fs.readFileSync(archive)).digest('hex')).toBe(setting('AGENT_SHA256'));
  expect(await run('tar', '-tf', archive)).toMatch(/^(\.\/)?ecs-hpc-agent\.js$/m);

  const spec = JSON.parse(filesWrittenBy(userData)[NODE_PATHS.spec]);
  expect(spec).toMatchObject({ region: 'us-east-1', cluster: outputs.ClusterName, capacity: 'gpu' });
  const { families } = await aws('ecs', 'list-task-definition-families');
  const { liveFamily, standingFamily } = spec.placeholder;
  expect(families.sort()).toEqual([liveFamily, `${liveFamily}-served`, standingFamily].sort());
});
