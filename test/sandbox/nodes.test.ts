import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { NODE_PATHS } from '../../lib/model/layout';
import { Sandbox, synthesize } from '.';
import { until } from './fixture';

const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'nodes-'));
const app = path.join(folder, 'cdk.out');
beforeAll(() => synthesize({ outdir: app }));
afterAll(() => fs.rmSync(folder, { recursive: true }));

function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

describe('a node of the example app', () => {
  let sandbox;
  beforeEach(async () => {
    sandbox = await Sandbox.start({ app, instances: 0 });
  });
  afterEach(() => sandbox.stop());

  test('can be prepared and held, and registers from its own files', async () => {
    const node = await sandbox.launch({
      holdAt: 'gate',
      prepareRoot: (root) => fs.writeFileSync(path.join(root, 'sys/devices/system/cpu/online'), '0-3,8\n'),
      standIns: { lspci: 'echo "$GREETING"' },
      env: { GREETING: 'hello' },
    });
    expect([node.containerInstanceArn, fs.existsSync(node.path(NODE_PATHS.gate))]).toEqual([undefined, false]);
    expect(await node.run('lspci -nn; exit 4')).toEqual({ code: 4, stdout: 'hello\n', stderr: '' });
    expect(node.standInCalls()).toContain('lspci -nn');

    await node.resume();
    // 96.7% of 128 GiB, less the example's 2 GiB.
    expect(sandbox.ecs.instance(node.containerInstanceArn).registered).toEqual({ memory: 124_698, cpu: 5120, gpus: 1 });
  });

  test('restarts a daemon that crashed, and loses its tasks and /run in a reboot', async () => {
    const node = await sandbox.launch();
    const { pid } = node.daemon;
    process.kill(pid, 'SIGKILL');
    await until(() => node.daemon.pid && node.daemon.pid !== pid);
    expect((await node.run('systemctl show --value --property=MainPID ecs-hpc-agent')).stdout).toBe(
      `${node.daemon.pid}\n`,
    );
    await node.run('systemctl stop ecs-hpc-agent.service');
    expect(node.daemon.pid).toBeUndefined();

    const [task] = node.tasks();
    const [arn, bootId] = [node.containerInstanceArn, node.read('/proc/sys/kernel/random/boot_id')];
    node.write('/run/leftover', '');
    await node.reboot();
    expect([node.containerInstanceArn, task.lastStatus, fs.existsSync(node.path('/run/leftover'))]).toEqual([
      arn,
      'STOPPED',
      false,
    ]);
    expect(node.read('/proc/sys/kernel/random/boot_id')).not.toBe(bootId);
    expect(isAlive(node.daemon.pid)).toBe(true);
  });

  test('in a warm pool registers only at a look after it has woken', async () => {
    const prepareRoot = (root) =>
      fs.appendFileSync(path.join(root, NODE_PATHS.ecsConfig), 'ECS_WARM_POOLS_CHECK=true\n');
    const node = await sandbox.launch({ warmPool: { pollMs: 100 }, prepareRoot });
    node.lifecycleState = 'InService';
    expect(node.containerInstanceArn).toBeUndefined();
    await until(() => node.containerInstanceArn);
  });

  test("lists a dead task as running in its ECS agent's first answer, and a pending one with no containers", async () => {
    const node = await sandbox.launch();
    await node.daemon.kill();
    const tasks = async () => ((await (await fetch(`${node.introspectionUrl}/v1/tasks`)).json()) as { Tasks }).Tasks;
    sandbox.faults.taskDelayMs = { start: Number.POSITIVE_INFINITY };
    node.stopEcsAgent();
    await node.killTask(node.tasks()[0].arn);
    node.startEcsAgent();
    expect((await tasks())[0].KnownStatus).toBe('RUNNING');
    expect(await tasks()).toMatchObject([{ KnownStatus: 'STOPPED' }, { KnownStatus: 'PENDING', Containers: [] }]);
  });

  test('that cannot boot says why, and never registers', async () => {
    const prepareRoot = (root) => fs.rmSync(path.join(root, NODE_PATHS.spec));
    await expect(sandbox.launch({ prepareRoot })).rejects.toThrow(/failed to boot.*spec/s);
    expect(sandbox.nodes[0].containerInstanceArn).toBeUndefined();
  });

  test('leaves nothing behind when the sandbox stops in the middle of its boot', async () => {
    const launch = sandbox.launch().catch((error) => error);
    await until(() => sandbox.nodes[0].daemon.pid);
    const [{ root, daemon }] = sandbox.nodes;
    const { pid } = daemon;
    await sandbox.stop();
    expect([(await launch).message, isAlive(pid), fs.existsSync(root)]).toEqual([
      expect.stringContaining('boot'),
      false,
      false,
    ]);
  });
});

describe('npm run sandbox', () => {
  function start(...args) {
    const child = spawn('npm', ['run', '--silent', 'sandbox', '--', ...args], {
      cwd: path.join(__dirname, '../..'),
      env: process.env,
    });
    const run = { child, closed: once(child, 'close'), stderr: '' };
    child.stderr.on('data', (text) => {
      run.stderr += text;
    });
    return run;
  }

  test('writes the environment once its nodes are up, deploys again when told, and ends them all on SIGTERM', async () => {
    const file = path.join(folder, 'env');
    const changing = path.join(folder, 'changing');
    fs.cpSync(app, changing, { recursive: true });
    const addParameter = (Value) => {
      const template = path.join(changing, 'EcsHpcExample.template.json');
      const { Resources, ...rest } = JSON.parse(fs.readFileSync(template, 'utf8'));
      const Added = { Type: 'AWS::SSM::Parameter', Properties: { Value } };
      fs.writeFileSync(template, JSON.stringify({ ...rest, Resources: { ...Resources, Added } }));
    };
    const run = start('--app', changing, '--instances', '2', '--env-file', file);
    try {
      await until(() => run.stderr.includes('Ready') || run.child.exitCode !== null);
      expect(run.stderr).toContain('Ready');
      const text = fs.readFileSync(file, 'utf8');
      expect(text).toMatch(/^export AWS_ENDPOINT_URL=http:\/\/127\.0\.0\.1:\d+$/m);
      expect(text).toMatch(/^export ECS_HPC_CLUSTER=EcsHpcExample/m);

      addParameter('{{}}');
      run.child.stdin.write('\n');
      await until(() => run.stderr.includes('failed to deploy (UPDATE_ROLLBACK_COMPLETE): Added'));
      addParameter('fine');
      process.kill(Number(/kill -USR2 (\d+)/.exec(run.stderr)[1]), 'SIGUSR2');
      await until(() => run.stderr.includes('The deploy is done'));
      expect(run.stderr).toMatch(/^CREATE_COMPLETE +AWS::SSM::Parameter +Added$/m);
    } finally {
      run.child.kill('SIGTERM');
    }
    await run.closed;
    const nodes = [...run.stderr.matchAll(/pid (\d+) +(\S+)/g)];
    expect(nodes.map(([, pid, root]) => isAlive(Number(pid)) || fs.existsSync(root))).toEqual([false, false]);
  });

  test.each([
    [['--instances', 'many'], 2, 'whole number'],
    [['--app', __dirname], 1, 'no manifest.json'],
  ])('refuses bad input, case %#', async (args, code, message) => {
    const run = start(...args);
    expect([(await run.closed)[0], run.stderr]).toEqual([code, expect.stringContaining(message)]);
  });
});
