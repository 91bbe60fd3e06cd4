import { execFile } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import * as http from 'node:http';
import type { AddressInfo } from 'node:net';
import * as os from 'node:os';
import * as path from 'node:path';
import { promisify } from 'node:util';
import { DescribeAutoScalingGroupsCommand } from '@aws-sdk/client-auto-scaling';
import { ListClustersCommand } from '@aws-sdk/client-ecs';
import { GetParameterCommand } from '@aws-sdk/client-ssm';
import { Account } from '../../../../bin/ecs-hpc/aws/account';
import { startTasks } from '../../../../bin/ecs-hpc/commands/run/tasks';

const DEADLINES = { attemptMs: 400, credentialsMs: 10_000 };

const REPLIES = {
  whole: (response) => response.end('{"clusterArns":["a"]}'),
  silent: () => {},
  stalls: (response) => response.writeHead(200, { 'content-length': 100 }).write('{"clus'),
  'stalls in an error': (response) => response.writeHead(400, { 'content-length': 100 }).write('{"__ty'),
  trickles: (response) => {
    const timer = setInterval(() => response.write(' '), 20);
    response.on('close', () => clearInterval(timer));
  },
};

/** How each request in turn is answered. The last stands for all the rest. */
let script: string[];
let requests: string[];
const server = http.createServer(async (request, response) => {
  requests.push((await request.toArray()).join(''));
  REPLIES[script.length > 1 ? script.shift() : script[0]](response);
});

beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  process.env.AWS_ENDPOINT_URL = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
});
afterAll(() => server.close().closeAllConnections());

function accountFacing(...replies: string[]) {
  [script, requests] = [replies, []];
  return new Account({ cluster: 'c' }, 'grantRun', DEADLINES);
}

test.each(['silent', 'stalls', 'stalls in an error', 'trickles'])('a reply that %s is asked for again', async (how) => {
  const account = accountFacing(how, 'whole');
  const reply = await account.call('ecs:ListClusters', () => account.ecs.send(new ListClustersCommand()));
  expect(reply.clusterArns).toEqual(['a']);
});

test.each([
  ['ssm', new GetParameterCommand({ Name: 'a' })],
  ['autoScaling', new DescribeAutoScalingGroupsCommand()],
])('a call to %s whose replies never end is given up', async (service, command) => {
  const account = accountFacing('trickles');
  await expect(account.call('the call', () => account[service].send(command))).rejects.toMatchObject({
    code: 'endpoint-unreachable',
    message: expect.stringContaining('its reply did not end within 400ms'),
  });
});

test('tasks are asked for again under one token, and the doubt is reported', async () => {
  const plan = { job: { taskDefinition: 'job', capacityProvider: 'c' } } as never;
  const { failure } = await startTasks(accountFacing('stalls'), plan, { startedBy: 'run', count: 4, onProgress() {} });
  expect(requests.length).toBeGreaterThan(1);
  expect(new Set(requests.map((body) => JSON.parse(body).clientToken))).toEqual(new Set(['run-0']));
  expect(failure.message).toContain('up to 4 more may have started');
});

// In a process of its own, since the SDK loads the provider with `import()`, which jest cannot.
test('a credential process that does not end is given up', async () => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'ecs-hpc-credentials-'));
  const config = path.join(folder, 'config');
  // It waits for input, and so ends with its parent.
  fs.writeFileSync(config, '[profile stuck]\ncredential_process = cat\n');
  const program = `
    const { createClients } = require('./bin/ecs-hpc/aws/clients');
    const { ListClustersCommand } = require('@aws-sdk/client-ecs');
    createClients({ profile: 'stuck', region: 'us-east-1' }, { attemptMs: 400, credentialsMs: 500 })
      .ecs.send(new ListClustersCommand())
      .catch(({ code, message }) => { console.log(code, message); process.exit(); });`;
  try {
    const { stdout } = await promisify(execFile)(process.execPath, ['--import', 'tsx', '-e', program], {
      cwd: path.join(__dirname, '../../../..'),
      env: { ...process.env, AWS_CONFIG_FILE: config },
    });
    expect(stdout).toMatch(/^no-credentials no AWS credentials came within 500ms/);
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
});
