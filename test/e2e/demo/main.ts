import '../../support/offline';
import * as fs from 'node:fs';
import { ECS } from '@aws-sdk/client-ecs';
import { Sandbox, synthesize } from '../../sandbox';
import { playFleetScenario } from './fleet-scenario';
import { Narration, operatorWith } from './operator';
import { playScenario } from './scenario';

/* `npm start`: the example app and the bundled CLI, against the sandbox. */

const INTRODUCTION = `cdk-ecs-hpc: reserve memory on a running ECS instance, and see the scheduler respect it.
Then see a deploy reach that instance, and a reservation follow to a new one.

This runs in a sandbox on this machine: a stand-in for AWS, not AWS. The template, its SSM
documents, the node agent and the CLI are the real ones; ECS, SSM and the instances are simulated.
Each line marked "ok" was read back from the sandbox and checked.`;

const narrator = new Narration();

async function main(): Promise<void> {
  console.log(INTRODUCTION);
  narrator.step('Synthesize the example (bin/app.ts) and start one instance of it');
  const assemblies = [await synthesize()];
  const sandbox = await Sandbox.start({ app: assemblies[0], instances: 1 });
  try {
    narrator.fact(`${sandbox.nodes[0].id} has joined cluster ${sandbox.cluster}`);
    const operator = operatorWith(new ECS(sandbox.clientConfig()), sandbox.env(), narrator);
    await playScenario(sandbox.cluster, operator, narrator);
    const platform = {
      async deploy(context: Record<string, string>) {
        assemblies.push(await synthesize({ context }));
        await sandbox.deploy(assemblies.at(-1));
      },
      addInstance: async () => void (await sandbox.launch()),
    };
    await playFleetScenario(sandbox.cluster, operator, platform, narrator);
  } finally {
    await sandbox.stop();
    for (const assembly of assemblies) fs.rmSync(assembly, { recursive: true });
  }
  console.log('\nEvery step held. To try commands of your own, see `npm run sandbox` in docs/sandbox.md.');
}

main().catch((error) => {
  console.error(`\nStep ${narrator.steps} did not hold: ${error.message}`);
  process.exitCode = 1;
});
