import { once } from 'node:events';
import * as http from 'node:http';
import type { AddressInfo } from 'node:net';
import { CLI, start } from '../../e2e/cli';
import { id } from './fixtures';
import { OLD_STATUS, scriptedCluster } from './scripted-cluster';

/* The bundled program, against scripted replies. It gets its signal while a chosen call is in flight. */

const JOB = {
  version: 1,
  job: 'score',
  taskDefinition: 'score',
  container: 'job',
  capacity: 'gpu',
  capacityProvider: 'gpu',
  cpuUnits: 128,
  memoryMiB: 64,
  memoryLimitMiB: 64,
  gpuCount: 0,
};

function scriptedAccount() {
  const cluster = scriptedCluster(1, (verb, _, { DryRun }) => {
    if (DryRun) return { outcome: 'done', message: 'would', dryRun: true };
    return verb === 'status' ? OLD_STATUS : undefined;
  });
  const { GetParameter } = cluster.api;
  const api = {
    ...cluster.api,
    GetParameter: (input) =>
      input.Name.includes('/jobs/') ? { Parameter: { Value: JSON.stringify(JOB) } } : GetParameter(input),
    RunTask: ({ count, clientToken }) => ({
      tasks: Array.from({ length: count }, (_, index) => ({ taskArn: `task/${clientToken}-${index}` })),
    }),
  };
  return { api, commands: cluster.commands };
}

/** @param isTime whether to send the signals, in place of answering this call */
async function interrupt(line: string, signals: NodeJS.Signals[], isTime, { readerLeaves = false } = {}) {
  const { api, commands } = scriptedAccount();
  const inputs = {};
  const server = http.createServer(async (request, response) => {
    const body = (await request.toArray()).join('');
    const action = String(request.headers['x-amz-target']).split('.')[1];
    if (!action) return response.writeHead(400).end();
    inputs[action] = [...(inputs[action] ?? []), JSON.parse(body)];
    if (!isTime({ action, inputs, commands }))
      return response.end(JSON.stringify(api[action]?.(JSON.parse(body)) ?? {}));
    if (readerLeaves) await once(run.child.stdout.destroy(), 'close');
    for (const signal of signals) run.child.kill(signal);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const AWS_ENDPOINT_URL = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const run = start(process.execPath, [CLI, ...line.split(' '), '--cluster', 'batch'], {
    ...process.env,
    AWS_ENDPOINT_URL,
  });
  try {
    return { ...(await run.ended), inputs };
  } finally {
    server.close().closeAllConnections();
  }
}

const secondBatch = ({ inputs }) => inputs.RunTask?.length === 2;
const changeIsOut = ({ action, commands }) =>
  action === 'ListCommandInvocations' && commands.at(-1).replies.includes(undefined);

test('run lists what started, what may have, and how to find both', async () => {
  const { code, stdout, inputs } = await interrupt('run score --count 25 --json', ['SIGHUP'], secondBatch);
  const [{ startedBy }] = inputs.RunTask;
  const report = JSON.parse(stdout);
  expect({ exit: code, ...report }).toMatchObject({ exit: 129, code: 'interrupted', startedBy, instances: [] });
  expect(report.tasks).toHaveLength(10);
  expect(report.message).toMatch(/^Started 10 of 25 tasks.*Up to 10 more may have started/);
  expect(report.message).toContain(`aws ecs list-tasks --started-by ${startedBy} --cluster batch`);
});

test('two signals during a wait give one report', async () => {
  const waiting = ({ action }) => action === 'DescribeTasks';
  const { stdout } = await interrupt('run score --count 3 --wait --json', ['SIGINT', 'SIGTERM'], waiting);
  expect(JSON.parse(stdout).tasks).toHaveLength(3);
});

test.each(['', ' --json'])('`run%s` says it on stderr when Ctrl-C has ended its reader too', async (flag) => {
  const { code, stderr, inputs } = await interrupt(`run score --count 25${flag}`, ['SIGINT'], secondBatch, {
    readerLeaves: true,
  });
  expect([code, stderr]).toEqual([130, expect.stringContaining(inputs.RunTask[0].startedBy)]);
});

test.each([
  ['reserve cache --memory 1GiB', 'reserve "cache", run `ecs-hpc status --nodes --capacity gpu --cluster batch`'],
  ['retire --yes', 'what came of retire, run `ecs-hpc status'],
  ['upgrade', 'what came of upgrade, run `ecs-hpc status'],
  ['doctor --probe', `\`ecs-hpc release ecs-hpc-doctor --instance ${id(1)} --cluster batch\``],
])('`%s` names the command that is out, and the next step', async (line, step) => {
  const { code, stdout } = await interrupt(`${line} --capacity gpu --json`, ['SIGTERM'], changeIsOut);
  expect({ exit: code, ...JSON.parse(stdout) }).toMatchObject({
    exit: 143,
    message: expect.stringContaining(step),
    instances: [{ instanceId: id(1), code: 'no-answer', commandId: expect.stringMatching(/^command-/) }],
  });
});

test.each([
  ['SendCommand', '0 took the change, 1 may have'],
  ['ListContainerInstances', 'nothing was changed or started'],
])('a release that is interrupted in %s says: %s', async (call, words) => {
  const { stderr } = await interrupt('release cache --capacity gpu', ['SIGINT'], ({ action }) => action === call);
  expect(stderr).toContain(words);
});
