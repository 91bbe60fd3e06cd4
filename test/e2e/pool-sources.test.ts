import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as s3 from 'aws-cdk-lib/aws-s3';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { App, Stack } from 'aws-cdk-lib/core';
import { HpcCapacity, PoolSource } from '../../lib';
import { HubServer } from '../sandbox/services/hub';
import { eventually } from '../support/eventually';
import { Deployment } from './bed';
import { runCli } from './cli';

const outdir = fs.mkdtempSync(path.join(os.tmpdir(), 'ecs-hpc-sources-'));
const MODEL = { 'config.json': 'first', 'model.safetensors': 'weights '.repeat(500), 'model.pth': '', 'notes.md': '' };

let hub: HubServer;
let node;
beforeAll(async () => {
  hub = await HubServer.start();
});

class SourcesDeployment extends Deployment {
  override synthesize(): string {
    const app = new App({ outdir });
    const stack = new Stack(app, 'Sources');
    const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 1, restrictDefaultSecurityGroup: false });
    const token = Secret.fromSecretNameV2(stack, 'Token', 'token');
    const sources = [
      PoolSource.fromHuggingFace('org/model', { revision: '0'.repeat(40), endpoint: hub.url, token }),
      PoolSource.fromBucket(s3.Bucket.fromBucketName(stack, 'Open', 'open'), 'genomes/', { anonymous: true }),
      PoolSource.fromBucket(s3.Bucket.fromBucketName(stack, 'Paid', 'paid'), 'scans/', { requesterPays: true }),
    ];
    new HpcCapacity(stack, 'Batch', {
      cluster: new ecs.Cluster(stack, 'Cluster', { vpc }),
      instanceTypes: [new ec2.InstanceType('m7i.xlarge')],
      livePools: { sources },
    }).grantOperate(new iam.Role(stack, 'Operator', { assumedBy: new iam.AccountRootPrincipal() }));
    return app.synth().directory;
  }
}

const bed = new SourcesDeployment();
const launch = () => bed.launch('batch', { standIns: { aws: `echo '"${hub.token}"'` } });

beforeAll(async () => {
  node = await launch();
}, 120_000);
afterAll(() => {
  hub.close();
  fs.rmSync(outdir, { recursive: true });
});

const pool = (line: string) => runCli(['pool', ...line.split(' '), '--capacity', 'batch'], bed.sandbox.env('Operator'));
const served = (on, file: string) => on.read(`/run/ecs-hpc/pool-links/${file}`);

test.each([
  ['s3://open/genomes/ --anonymous', 'open', 'genomes/index', { isPublic: true }],
  ['s3://paid/scans/ --requester-pays', 'paid', 'scans/index', { requesterPays: true }],
])('an operator loads %s, as the stack allows', async (source, bucket, key, sharing) => {
  bed.sandbox.s3.put(bucket, key, 'ACGT');
  bed.sandbox.s3.share(bucket, sharing);
  expect(await pool(`create ${bucket} --size 8MiB --source ${source}`)).toMatchObject({ code: 0 });
  expect(served(node, `${bucket}/index`)).toBe('ACGT');
});

test('a source that the stack does not allow is refused, and never asked', async () => {
  const { code, stdout, stderr } = await pool(`create other --size 8MiB --source hf://org/other@${'a'.repeat(40)}`);
  expect([code, stdout + stderr, hub.calls]).toEqual([1, expect.stringContaining('livePools.sources'), []]);
});

test("a persisted pool from the Hub gets the stack's token, is refreshed, and reaches a later node", async () => {
  const [first, second] = [MODEL, { ...MODEL, 'config.json': 'second' }].map(
    (files) => `--source hf://org/model@${hub.commit('org/model', files, 'private')} --persist`,
  );
  expect(await pool(`create llm --size 8MiB ${first} --exclude *.pth,*.md`)).toMatchObject({ code: 0 });
  expect(served(node, 'llm/config.json')).toBe('first');
  expect(await pool(`refresh llm ${second}`)).toMatchObject({ code: 0 });
  for (const each of [node, await launch()]) {
    await eventually(() => expect(served(each, 'llm/config.json')).toBe('second'));
    expect(fs.readdirSync(each.path('/run/ecs-hpc/pool-links/llm')).sort()).toEqual([
      'config.json',
      'model.safetensors',
    ]);
  }
}, 120_000);
