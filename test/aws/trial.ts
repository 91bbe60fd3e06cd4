import { strict as assert } from 'node:assert';
import { once } from 'node:events';
import type { ECS } from '@aws-sdk/client-ecs';
import { runCli } from '../e2e/cli';
import { playFleetScenario } from '../e2e/demo/fleet-scenario';
import { type Narration, operatorWith } from '../e2e/demo/operator';
import { JOB_FAMILY, type Operator, playScenario } from '../e2e/demo/scenario';
import { eventually } from '../support/eventually';

export const STACK = 'EcsHpcExample';

export interface Tools {
  /** Runs `npm`, `cdk` or `aws`, and returns what it printed. */
  run(command: string, ...args: string[]): Promise<string>;
  /** For `ecs-hpc`. */
  readonly env: NodeJS.ProcessEnv;
  readonly ecs: ECS;
  /** How long any one thing may take, an instance's boot included, and how often to look. */
  readonly patienceMs: number;
  readonly pauseMs: number;
}

/** The example, deployed for as long as the scenario takes. */
class Trial {
  private deployed?: { readonly cluster: string; readonly env: NodeJS.ProcessEnv; readonly operator: Operator };
  private group?: string;

  constructor(
    private readonly tools: Tools,
    private readonly narration: Narration,
    private readonly signal?: AbortSignal,
  ) {}

  /** The teardown destroys the stack, so it must be this run's own. */
  async checkAccount(account: string): Promise<void> {
    this.narration.step('Check the account');
    const { Account } = await this.aws('sts', 'get-caller-identity');
    assert(Account === account, `your credentials are for account ${Account}, not ${account}; nothing was deployed`);
    assert(!(await this.findStack()), `stack ${STACK} exists there already; destroy it first, or use another Region`);
  }

  async play(): Promise<void> {
    const { tools, narration } = this;
    narration.step('Deploy the example (bin/app.ts)');
    await tools.run('npm', 'run', 'bundle');
    await this.deploy();
    const { Outputs } = await this.findStack();
    const cluster = Outputs.find(({ OutputKey }) => OutputKey === 'ClusterName').OutputValue;
    const env = { ...tools.env, ECS_HPC_CLUSTER: cluster };
    const operator = operatorWith(tools.ecs, env, narration, (check) =>
      eventually(check, tools.patienceMs, tools.pauseMs),
    );
    this.deployed = { cluster, env, operator };

    narration.step('Start one instance');
    this.group = (await this.status()).capacities[0].autoScalingGroup;
    this.signal?.throwIfAborted();
    // Left to itself, ECS would launch two from zero, and the scenario needs a cluster that can be full.
    await this.resize('--min-size', '1', '--max-size', '1');
    await operator.eventually(async () => {
      const [instance] = (await this.status()).instances;
      const isWhole =
        instance?.node?.state === 'ready' && instance.node.reservations.every(({ state }) => state === 'held');
      assert(isWhole, `the instance should have joined: ${instance?.message ?? 'none has registered'}`);
    });

    narration.step('Check what the library assumes about AWS');
    await operator.ecsHpc('doctor --capacity gpu --probe');
    await playScenario(cluster, operator, narration);
    const addInstance = async () => void (await this.resize('--min-size', '2', '--max-size', '2'));
    await playFleetScenario(cluster, operator, { deploy: (context) => this.deploy(context), addInstance }, narration);

    narration.step('Check what it assumes about associations and termination protection');
    await operator.ecsHpc('doctor --capacity gpu');
  }

  private async deploy(context: Record<string, string> = {}): Promise<void> {
    this.signal?.throwIfAborted();
    const flags = Object.entries(context).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
    await this.tools.run('cdk', 'deploy', STACK, ...flags, '--require-approval', 'never', '--no-notices');
  }

  /** Takes every step, whichever fail, and returns what went wrong. */
  async tearDown(): Promise<string[]> {
    this.narration.step('Tear down');
    const destroy = () => this.tools.run('cdk', 'destroy', STACK, '--force', '--no-notices');
    const steps = this.group
      ? [() => this.removeJobs(), () => this.emptyGroup(), () => this.removePersisted(), destroy]
      : [destroy];
    const problems: string[] = [];
    for (const step of steps) await step().catch((error) => problems.push(error.message));
    return problems;
  }

  private async removeJobs(): Promise<void> {
    const { cluster, operator } = this.deployed;
    const { taskArns } = await operator.ecs('listTasks', { cluster, family: JOB_FAMILY });
    for (const task of taskArns) await operator.ecs('stopTask', { cluster, task });
    const { taskDefinitionArns } = await this.aws('ecs', 'list-task-definitions', '--family-prefix', JOB_FAMILY);
    for (const arn of taskDefinitionArns) await this.aws('ecs', 'deregister-task-definition', '--task-definition', arn);
  }

  /** CloudFormation did not create these, so it leaves them. */
  private async removePersisted(): Promise<void> {
    const path = `/ecs-hpc/${this.deployed.cluster}/persisted`;
    const { Parameters = [] } = await this.aws('ssm', 'get-parameters-by-path', '--recursive', '--path', path);
    for (const { Name } of Parameters) await this.aws('ssm', 'delete-parameter', '--name', Name);
  }

  /** Sooner than `cdk destroy` would by itself, and whatever state the trial ended in. */
  private async emptyGroup(): Promise<void> {
    try {
      await this.resize('--min-size', '0');
      const { operator } = this.deployed;
      // `retire` succeeds on a capacity whose instance has yet to be launched.
      assert.notDeepEqual((await this.status()).instances, []);
      await operator.ecsHpc('retire --capacity gpu --deadline 0 --yes');
      // The node terminates itself, for which it needs the stack's role and NAT gateway.
      await operator.eventually(async () => assert.deepEqual((await this.status()).instances, []));
    } catch {
      // An instance that never joined, or whose agent is broken, cannot retire itself.
      await this.aws(
        'autoscaling',
        'delete-auto-scaling-group',
        '--auto-scaling-group-name',
        this.group,
        '--force-delete',
      );
    }
  }

  private async status() {
    const { code, message, ...status } = JSON.parse(
      (await runCli('status --capacity gpu --json', this.deployed.env)).stdout,
    );
    assert(!code, message);
    return status;
  }

  private resize(...sizes: string[]) {
    return this.aws('autoscaling', 'update-auto-scaling-group', '--auto-scaling-group-name', this.group, ...sizes);
  }

  private async findStack() {
    return (await this.aws('cloudformation', 'describe-stacks')).Stacks.find(({ StackName }) => StackName === STACK);
  }

  private async aws(...args: string[]) {
    return JSON.parse((await this.tools.run('aws', ...args, '--output', 'json')) || '{}');
  }
}

/** Deploys the example, plays the scenario of `npm start` on it, and tears it down whatever happened. */
export async function tryInAccount(
  account: string,
  tools: Tools,
  narration: Narration,
  signal?: AbortSignal,
): Promise<void> {
  const trial = new Trial(tools, narration, signal);
  await trial.checkAccount(account);
  signal?.throwIfAborted();

  const interruptions = signal ? [once(signal, 'abort').then(() => assert.fail('interrupted'))] : [];
  const failures = await Promise.race([trial.play(), ...interruptions]).then(
    () => [],
    (error) => [`Step ${narration.steps} did not hold: ${error.message}`],
  );
  for (const problem of await trial.tearDown()) {
    failures.push(`The teardown failed (${problem}). Check that stack ${STACK} is gone: it costs money until then.`);
  }
  assert(failures.length === 0, failures.join('\n'));
}
