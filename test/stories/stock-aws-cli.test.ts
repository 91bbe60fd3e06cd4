import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { start } from '../e2e/cli';
import { playScenario } from '../e2e/demo/scenario';
import { eventually } from '../support/eventually';

const hasAws = spawnSync('sh', ['-c', 'command -v aws']).status === 0;
const testWithAws = hasAws ? test : test.skip;
const unlessSkipped = hasAws ? '' : ' (skipped: there is no aws CLI on PATH)';

async function playWithAws(envFile: string): Promise<void> {
  const sourced = (...words: string[]) =>
    start('sh', ['-c', '. "$0" && exec "$@"', envFile, ...words], process.env).ended;
  async function aws(...args: string[]) {
    const { code, stdout, stderr } = await sourced('aws', ...args, '--output', 'json');
    if (code !== 0) throw new Error(`aws ${args.join(' ')}: ${stderr}`);
    return JSON.parse(stdout);
  }

  const cluster = (await sourced('printenv', 'ECS_HPC_CLUSTER')).stdout.trim();
  const { Parameter } = await aws('ssm', 'get-parameter', '--name', `/ecs-hpc/${cluster}/capacities/gpu`);
  const { documents } = JSON.parse(Parameter.Value);
  const send = (verb: string, ...args: string[]) =>
    aws(
      'ssm',
      'send-command',
      '--document-name',
      documents[verb],
      '--targets',
      'Key=tag:hpc.capacity,Values=gpu',
      ...args,
    );

  async function showStatus() {
    await eventually(async () => {
      const { CommandId } = (await send('status')).Command;
      const [invocation] = await eventually(async () => {
        const listed = await aws('ssm', 'list-command-invocations', '--command-id', CommandId, '--details');
        expect(listed.CommandInvocations).toMatchObject([{ Status: 'Success' }]);
        return listed.CommandInvocations;
      });
      expect(JSON.parse(invocation.CommandPlugins[0].Output).status.reservations).toContainEqual(
        expect.objectContaining({ name: 'cache', state: 'held', held: { memoryMiB: 25_600, cpuUnits: 0 } }),
      );
    });
  }

  await playScenario(
    cluster,
    {
      eventually,
      ecs: (action, input) =>
        aws('ecs', action.replace(/\B[A-Z]/g, '-$&').toLowerCase(), '--cli-input-json', JSON.stringify(input)),
      // Each of the scenario's commands, as the same document sent by hand.
      async ecsHpc(args) {
        const [verb, name] = args.split(' ');
        const memory = /--memory (\S+)/.exec(args)?.[1];
        if (verb === 'status') await showStatus();
        else await send(verb, '--parameters', memory ? `Name=${name},Memory=${memory}` : `Name=${name}`);
      },
    },
    { step: () => {}, fact: () => {} },
  );
}

testWithAws(
  `the scenario plays against npm run sandbox with only the stock aws CLI${unlessSkipped}`,
  async () => {
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'ecs-hpc-aws-'));
    const envFile = path.join(folder, 'sandbox.env');
    // In a process group of its own, to be stopped as Ctrl-C would: npm does not pass signals on everywhere.
    const sandbox = start('npm', ['run', 'sandbox', '--', '--instances', '1', '--env-file', envFile], process.env, {
      detached: true,
    });
    try {
      await eventually(() => {
        if (!fs.existsSync(envFile) && sandbox.child.exitCode === null) throw new Error('the sandbox did not start');
      }, 120_000);
      if (sandbox.child.exitCode !== null) throw new Error(`the sandbox ended: ${sandbox.seen.stderr}`);
      await playWithAws(envFile);
    } finally {
      if (sandbox.child.exitCode === null) process.kill(-sandbox.child.pid, 'SIGINT');
      await sandbox.ended;
      fs.rmSync(folder, { recursive: true });
    }
  },
  300_000,
);
