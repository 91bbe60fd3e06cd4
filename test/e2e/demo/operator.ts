import { strict as assert } from 'node:assert';
import type { ECS } from '@aws-sdk/client-ecs';
import { eventually } from '../../support/eventually';
import { runCli } from '../cli';
import type { Narrator, Operator } from './scenario';

/** Tells the steps, numbered, through `print`. */
export class Narration implements Narrator {
  steps = 0;

  constructor(readonly print: (text: string) => void = console.log) {}

  readonly step = (title: string) => this.print(`\n${++this.steps}. ${title}`);
  readonly fact = (text: string) => this.print(`   ok  ${text}`);
}

/** An operator with the bundled CLI, in whichever account `ecs` and `env` lead to. */
export function operatorWith(
  ecs: ECS,
  env: NodeJS.ProcessEnv,
  { print }: Narration,
  patiently: Operator['eventually'] = eventually,
): Operator {
  return {
    ecs: (action, input) => ecs[action](input),
    eventually: patiently,
    async ecsHpc(args) {
      print(`   $ ecs-hpc ${args}`);
      const { code, stdout, stderr } = await runCli(args, env);
      print(`${stdout}${stderr}`.trimEnd().replace(/^(?=.)/gm, '     '));
      assert.equal(code, 0, `ecs-hpc ${args} should succeed`);
    },
  };
}
