import { ECSClient } from '@aws-sdk/client-ecs';
import { SSMClient } from '@aws-sdk/client-ssm';
import { Command } from 'commander';
import { addMissingVerbCommands } from '../../../../bin/ecs-hpc/commands/verb-command';
import { findReply } from '../../../../bin/ecs-hpc/features';
import { RELEASE } from '../../../../lib/model/verbs/core';
import { MEMORY, ORDERED_CHANGE } from '../../../../lib/model/verbs/values';
import { defineVerb, MINUTE_MS } from '../../../../lib/model/verbs/verb';
import { Clock } from '../fleet/simulation/clock';
import { QuietTerminal } from '../fleet/simulation/simulated-fleet';
import { scriptedCluster } from '../scripted-cluster';

// The spinner is an ES module, which jest cannot load on Node 20.
jest.mock('ora', () => () => undefined);

const GROW = defineVerb({
  name: 'disk-grow',
  help: 'grow a disk',
  parameters: {
    name: RELEASE.parameters.name,
    extraRoom: { kind: 'value', type: MEMORY, help: 'how much to add' },
    issuedAt: ORDERED_CHANGE.issuedAt,
  },
  enabledBy: 'growableDisks',
  patienceMs: MINUTE_MS,
  ecsCost: 'none',
});

async function run(line: string, { hasDocument = true } = {}) {
  const cluster = scriptedCluster(1, () => ({ outcome: 'done', message: 'grown', disk: { sizeMiB: 2048 } }));
  if (hasDocument) cluster.record.documents[GROW.name] = 'gpu-disk-grow';
  for (const { prototype } of [ECSClient, SSMClient]) {
    prototype.send = async ({ constructor: { name }, input }) => cluster.api[name.replace(/Command$/, '')](input);
  }
  const program = new Command().option('--cluster <name>').option('--capacity <name>').option('--dry-run');
  const done = jest.fn();
  const args = `${line} --cluster c --capacity gpu`.split(' ');
  addMissingVerbCommands(program, { args, terminal: new QuietTerminal(), features: [], findReply, done }, [GROW]);
  await new Clock().run(() => program.parseAsync(args, { from: 'user' }));
  return { ...done.mock.calls[0][0], sent: cluster.commands };
}

describe('a verb with no command of its own', () => {
  test('is sent and reported from its description alone', async () => {
    const { exitCode, json, sent } = await run('disk grow scratch --extra-room 2GiB');
    expect(sent.map(({ Parameters }) => Parameters)).toEqual([
      { Name: ['scratch'], ExtraRoom: ['2048MiB'], IssuedAt: [json.issuedAt] },
    ]);
    expect(exitCode).toBe(0);
    expect(json).toMatchObject({ command: 'disk-grow', name: 'scratch', instances: [{ disk: { sizeMiB: 2048 } }] });
  });

  test('names the prop that enables it', async () => {
    const { json } = await run('disk grow scratch', { hasDocument: false });
    expect(json.instances[0].message).toContain('set growableDisks in the stack');
  });

  test('refuses --dry-run if its document has none', async () => {
    await expect(run('disk grow scratch --dry-run')).rejects.toThrow('`disk grow` has no dry run');
  });
});
