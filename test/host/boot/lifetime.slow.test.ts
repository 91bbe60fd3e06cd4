import { GetParameterCommand, ListCommandInvocationsCommand, SendCommandCommand, SSMClient } from '@aws-sdk/client-ssm';
import { capacityRecordsPath } from '../../../lib/model/capacity-record';
import { LOCAL_PLACEHOLDER_IMAGE } from '../../../lib/model/names';
import { MIN_MEMORY_MIB } from '../../../lib/model/quantities';
import { Sandbox, SSM_POLL_MS, synthesize } from '../../sandbox';
import { Docker, eventually } from '../bed';
import { AgentArchive } from './archives';
import { Guest } from './guest';
import { nspawn } from './nspawn';

/* One instance of the example, from its first boot to a reboot. Each test goes on from the one before. */

jest.setTimeout(180_000);

const UPGRADED = 'a'.repeat(12);
const BROKEN = 'b'.repeat(12);

let docker: Docker;
let sandbox: Sandbox;
let guest: Guest;
let archive: AgentArchive;
let ssm: SSMClient;
let earlyCommand: string;
/** What must not change while the node runs. */
let undisturbed;

const bootLog = () => guest.sh('cat /var/log/ecs-hpc/boot.log*');
const status = async () => (await guest.agent('status')).status;
const cache = async () => (await status()).reservations.find(({ name }) => name === 'cache');
const observe = async () => ({
  ecsAgent: await guest.unit('ecs', 'InvocationID'),
  registrations: guest.registrations.length,
  reloads: await guest.sh('journalctl -b _PID=1 | grep -c Reloading'),
  tasks: guest.node.tasks().map(({ arn }) => arn),
  remaining: guest.node.remaining(),
});

beforeAll(async () => {
  const [app, daemon] = await Promise.all([synthesize(), Docker.start()]);
  docker = daemon;
  sandbox = await Sandbox.start({ app, instances: 0, newNodeDelayMs: SSM_POLL_MS });
  ssm = new SSMClient(sandbox.clientConfig());
  guest = await Guest.launch(sandbox, nspawn(docker));
  archive = new AgentArchive(sandbox, app, guest.node);
});

afterAll(async () => {
  await guest?.close();
  await sandbox?.stop();
  await docker?.close();
});

describe('the first boot', () => {
  test('waits for a held RPM lock, and so does a Run Command', async () => {
    archive.truncate();
    const record = await ssm.send(new GetParameterCommand({ Name: `${capacityRecordsPath(sandbox.cluster)}/gpu` }));
    guest.powerOn();
    await guest.sh('systemd-run --unit=rpm flock /var/lib/rpm/.rpm.lock sleep infinity');
    const sent = await ssm.send(
      new SendCommandCommand({
        DocumentName: JSON.parse(record.Parameter.Value).documents.reserve,
        InstanceIds: [guest.node.id],
        Parameters: { Name: ['cache'], Memory: ['1GiB'] },
      }),
    );
    earlyCommand = sent.Command.CommandId;

    await eventually(async () => expect(await bootLog()).toMatch(/(transaction lock.*){2}/s), 120_000);
    await guest.sh('systemctl stop rpm');
  });

  test('unpacks nothing of a corrupt download, and keeps ECS waiting', async () => {
    await eventually(async () => expect(await bootLog()).toMatch(/has sha256 \w+, not \w+/));
    expect(await guest.sh('ls /opt/ecs-hpc/versions')).toBe('');
    expect(await guest.unit('ecs', 'ActiveState')).toBe('inactive');
    expect(guest.registrations).toEqual([]);
    archive.restore();
  });

  test('then registers once, with its standing reservation', async () => {
    await eventually(() => expect(guest.registrations).toHaveLength(1), 120_000);
    expect(guest.registrations[0].config).toMatch(/^ECS_RESERVED_MEMORY=2048$/m);
    expect(await guest.sh('/proc/$(systemctl show -P MainPID ecs-hpc-agent)/exe --version')).toMatch(/^v24\./);
    expect((await docker.inspect(LOCAL_PLACEHOLDER_IMAGE)).Config.StopSignal).toBe('SIGKILL');
    await expectBootOrder();
    await eventually(() => expect(sandbox.logs.messages(guest.node.id).join()).toContain('transaction lock'));
  });

  test('carries out the Run Command', async () => {
    await eventually(async () => {
      const { CommandInvocations } = await ssm.send(new ListCommandInvocationsCommand({ CommandId: earlyCommand }));
      expect(CommandInvocations[0].Status).toBe('Success');
    });
    await expectAllHeld();
    undisturbed = await observe();
    expect(undisturbed.reloads).toBe('1');
  });

  test('leaves units that systemd finds no fault with', async () => {
    const verify = 'systemd-analyze verify --recursive-errors=no ecs.service /etc/systemd/system/ecs-hpc-*';
    expect(await guest.run(verify)).toEqual({ code: 0, stdout: '', stderr: '' });
    expect(await guest.sh('systemctl --failed --no-legend')).toBe('');
  });
});

describe('with no task disturbed and ECS left alone,', () => {
  afterEach(async () => {
    await expectAllHeld();
    expect(await observe()).toEqual(undisturbed);
  });

  test('a killed agent comes back, more often than systemd would by default allow', async () => {
    for (let kills = 1; kills <= 6; kills++) {
      await guest.sh('systemctl kill --signal=KILL ecs-hpc-agent');
      await eventually(async () => {
        expect(await guest.unit('ecs-hpc-agent', 'NRestarts')).toBe(String(kills));
        expect(await guest.unit('ecs-hpc-agent', 'SubState')).toBe('running');
      });
    }
  });

  test("a frozen agent is killed by systemd's watchdog, and comes back", async () => {
    await eventually(async () => expect(await guest.unit('ecs-hpc-agent', 'WatchdogUSec')).toBe('2min'));
    const pid = await guest.unit('ecs-hpc-agent', 'MainPID');
    // Sent in the agent's name, to shorten the wait that it has asked for.
    const shorten = `NOTIFY_SOCKET=/run/systemd/notify systemd-notify --no-block --pid=${pid} WATCHDOG_USEC=1000000`;
    await guest.sh(`kill -STOP ${pid} && ${shorten}`);
    await eventually(async () => expect([pid, '0']).not.toContain(await guest.unit('ecs-hpc-agent', 'MainPID')));
    expect(await guest.sh('journalctl -b -u ecs-hpc-agent')).toContain('Watchdog timeout');
  });

  test('the agent outlives a stop of the boot unit, and the deadline', async () => {
    const before = await guest.unit('ecs-hpc-agent', 'InvocationID');
    await guest.sh('systemctl stop ecs-hpc-boot && systemctl start ecs-hpc-give-up');
    expect(await guest.unit('ecs-hpc-agent', 'InvocationID')).toBe(before);
    expect(guest.node.terminated).toBe(false);
  });

  test('the agent is upgraded, by one command at a time', async () => {
    const command = `upgrade ${archive.publish(UPGRADED)}`;
    const first = guest.agent(command);
    await eventually(() => guest.sh('ls /run/ecs-hpc/upgrading/*'));
    expect((await guest.agent(command)).message).toMatch(/another upgrade/);
    expect(await first).toMatchObject({ outcome: 'done' });
    expect((await status()).agent.build).toBe(UPGRADED);
  });

  test('a build that moves the state to a newer format and then dies is rolled back', async () => {
    const script = `setTimeout(() => {
      require('fs').writeFileSync('/var/lib/ecs-hpc/state.json', '{"version":99}');
      process.exit(1);
    }, 2000)`;
    expect(await guest.agent(`upgrade ${archive.publish(BROKEN, script)}`)).toEqual({
      outcome: 'refused',
      message: expect.stringMatching(`${BROKEN} did not come up: it exited.*rolled back to build ${UPGRADED}`),
    });
    expect((await status()).agent.build).toBe(UPGRADED);
    expect(await guest.sh('ls -A /opt/ecs-hpc/versions')).toBe(UPGRADED);
  });
});

test('a restart of Docker takes the ECS agent along, through the gate, and ours runs on', async () => {
  const before = await guest.unit('ecs-hpc-agent', 'InvocationID');
  await docker.restart();
  await guest.sh('systemctl restart docker');
  await eventually(() => expect(guest.registrations).toHaveLength(2));
  await expectAllHeld();
  expect(await guest.unit('ecs-hpc-agent', 'InvocationID')).toBe(before);
});

test('a reboot keeps the upgrade, puts standing things first, and takes the live reservation again', async () => {
  await guest.sh("sed -i '/ECS_RESERVED_MEMORY/d' /etc/ecs/ecs.config");
  await guest.shutDown();
  const { cluster } = sandbox;
  const targetId = guest.node.containerInstanceArn;
  sandbox.ecs.putAttributes({ cluster, attributes: [{ name: 'hpc.state', value: 'degraded', targetId }] });
  const calls = sandbox.calls.length;

  guest.powerOn();
  await eventually(() => expect(guest.registrations).toHaveLength(3), 120_000);
  expect(guest.registrations[2].config).toMatch(/^ECS_RESERVED_MEMORY=2048$/m);
  await expectBootOrder();
  await expectAllHeld();
  expect((await status()).agent.build).toBe(UPGRADED);
  expect(guest.node.tasks().filter(({ arn }) => undisturbed.tasks.includes(arn))).toEqual([]);
  expect(sandbox.calls.slice(calls).filter(({ action }) => action.startsWith('s3:'))).toEqual([]);
});

test('an agent that finds state from a newer version stays down', async () => {
  await guest.sh(`systemctl stop ecs-hpc-agent; echo '{"version":99}' >/var/lib/ecs-hpc/state.json`);
  await guest.sh('systemctl start ecs-hpc-agent');
  await eventually(async () => expect(await guest.unit('ecs-hpc-agent', 'ActiveState')).toBe('failed'));
  expect(await guest.unit('ecs-hpc-agent', 'NRestarts')).toBe('0');
  expect(await guest.unit('ecs', 'ActiveState')).toBe('active');
});

async function expectBootOrder() {
  const times = await Promise.all([
    guest.unit('cloud-final', 'ExecMainExitTimestampMonotonic'),
    guest.unit('ecs-hpc-boot', 'ExecMainStartTimestampMonotonic'),
    guest.unit('ecs-hpc-agent', 'ExecMainStartTimestampMonotonic'),
    guest.unit('ecs-hpc-boot', 'ExecMainExitTimestampMonotonic'),
    guest.unit('ecs', 'ExecMainStartTimestampMonotonic'),
  ]);
  expect([0, ...times.map(Number)]).toEqual([...new Set([0, ...times.map(Number)])].sort((a, b) => a - b));
}

/** The standing reservation and `cache`, as the agent and ECS each see them. */
function expectAllHeld() {
  const { memoryMiB, cpus } = guest.registrations[0];
  return eventually(async () => {
    expect(await cache()).toMatchObject({ state: 'held', held: { memoryMiB: 1024 } });
    expect(await status()).toMatchObject({ state: 'ready', problems: [] });
    // The standing CPU's placeholder has to declare some memory too.
    expect(guest.node.remaining()).toEqual({ memory: memoryMiB - 3072 - MIN_MEMORY_MIB, cpu: cpus * 1024 - 512 });
    expect(guest.node.attributes()).toMatchObject({ 'hpc.state': 'ready', 'hpc.reserved-memory': '3072' });
  });
}
