import { once } from 'node:events';
import * as fs from 'node:fs';
import * as net from 'node:net';
import { timelineOf } from '../../../../agent/core/boot/timeline';
import { compact } from '../../../../lib/node/user-data/compact';
import { describeScripts, INSTALL, ScriptBed, SERVE_ARCHIVE } from './script-bed';

const GATE = 'run/ecs-hpc/gate-open';
const USER_DATA_OK = 'var/lib/ecs-hpc/user-data-ok';
const lastLine = (text: string) => text.trim().split('\n').pop();

describeScripts('the boot scripts', () => {
  let bed: ScriptBed;
  beforeEach(() => {
    bed = new ScriptBed();
    bed.write(USER_DATA_OK, '');
    fs.mkdirSync(bed.path('run/ecs-hpc'), { recursive: true });
  });
  afterEach(() => bed.remove());

  describe.each([false, true])('boot.sh as user data has it, lean: %s', (isLean) => {
    let socket: net.Server;
    let boot;
    beforeEach(async () => {
      const env = { AGENT_SOURCE: 's3://assets/agent', AGENT_SHA256: bed.archive('first'), AWS_REGION: 'eu-west-1' };
      bed.write('boot.sh', compact(fs.readFileSync(`${INSTALL}/boot.sh`, 'utf8'), { isLean }));
      boot = () => bed.bash([bed.path('boot.sh')], env);
      bed.write('opt/ecs-hpc/fetch-agent.sh', fs.readFileSync(`${INSTALL}/fetch-agent.sh`));
      for (const name of ['node', 'dnf', 'systemctl', 'sleep']) bed.standIn(name);
      bed.standIn('aws', SERVE_ARCHIVE);
      socket = net.createServer().listen(bed.path('run/ecs-hpc/agent.sock'));
      await once(socket, 'listening');
    });
    afterEach(() => socket.close());

    test('retries dnf and a corrupt download, then opens the gate', () => {
      bed.standIn('node', '[[ -e $ECS_HPC_ROOT/installed ]]');
      bed.standIn('dnf', '((tries == 3)) && touch "$ECS_HPC_ROOT/installed"');
      bed.standIn('aws', `${SERVE_ARCHIVE}; ((tries == 2)) || echo noise >>"\${@: -1}"`);
      expect(boot().code).toBe(0);
      expect([bed.calls('dnf').length, bed.calls('aws').length]).toEqual([3, 2]);
      expect(fs.readdirSync(bed.path('opt/ecs-hpc/versions'))).toEqual(['first']);
      expect(fs.readlinkSync(bed.path('opt/ecs-hpc/current'))).toBe('versions/first');
      expect(bed.calls().slice(-3)).toEqual([
        expect.stringMatching(/current\/ecs-hpc-agent.js boot$/),
        'systemctl start ecs-hpc-agent',
        expect.stringMatching(/ecs-hpc-agent.js status$/),
      ]);
      expect(bed.has(GATE)).toBe(true);
    });

    if (!isLean) {
      test('downloads the agent while dnf runs, and times both', () => {
        const awaits = (file) =>
          `touch "$ECS_HPC_ROOT/\${0##*/}-began"; until [[ -e $ECS_HPC_ROOT/${file} ]]; do :; done`;
        bed.standIn('node', '[[ -e $ECS_HPC_ROOT/dnf-began ]]');
        bed.standIn('dnf', awaits('aws-began'));
        bed.standIn('aws', `${awaits('dnf-began')}; ${SERVE_ARCHIVE}`);
        expect(boot().code).toBe(0);
        expect(bed.calls('aws')).toHaveLength(1);
        const scriptTimes = bed.read('run/ecs-hpc/boot-times');
        const { steps } = timelineOf({ scriptTimes, steps: [], background: [] } as never);
        expect(steps.map(({ name }) => name)).toEqual(
          expect.arrayContaining(['downloading the agent', 'installing nodejs24']),
        );
      });

      test('asks no daemon that has answered the boot, but goes by no answer to an earlier try', () => {
        bed.standIn(
          'node',
          '[[ $2 != boot || $ECS_HPC_START_AGENT != 1 ]] || touch "$ECS_HPC_ROOT/run/ecs-hpc/agent-answered"',
        );
        expect([boot().code, bed.calls('systemctl'), bed.has(GATE)]).toEqual([0, [], true]);
        bed.standIn('node');
        boot();
        expect(bed.calls('systemctl')).toEqual(['systemctl start ecs-hpc-agent']);
      });
    }

    test('a later boot installs nothing', () => {
      boot();
      bed.write('calls', '');
      expect(boot().code).toBe(0);
      expect([...bed.calls('dnf'), ...bed.calls('aws')]).toEqual([]);
    });

    test.each(['scripts-user', 'scripts_user'])('an error in %s fails this boot and the next', (module) => {
      bed.write('run/cloud-init/result.json', JSON.stringify({ v1: { errors: [`('${module}', RuntimeError())`] } }));
      expect(boot().code).toBe(1);
      bed.write('run/cloud-init/result.json', JSON.stringify({ v1: { errors: [] } }));
      expect(lastLine(boot().stdout)).toMatch(/user data failed/);
      expect(bed.has(GATE)).toBe(false);
    });

    test("the agent's boot step failing keeps the gate shut", () => {
      bed.standIn('node', '[[ $2 != boot ]]');
      expect(boot().code).toBe(1);
      expect(bed.calls('systemctl')).toEqual([]);
      expect(bed.has(GATE)).toBe(false);
    });

    test('a daemon that refuses to run fails the boot at once, with its reason', () => {
      bed.standIn('node', '[[ $2 != status ]]');
      bed.write('run/ecs-hpc/agent-failure', 'the state is from a newer version\n');
      expect(lastLine(boot().stdout)).toBe('the state is from a newer version');
      expect(bed.has(GATE)).toBe(false);
    });
  });

  // Its last resort, the power-off, runs only in the guests of test/host/boot.
  describe('give-up.sh', () => {
    const settings = { LOG_GROUP: '-logs', STARTUP_TIMEOUT: '600s', ON_STARTUP_FAILURE: 'keep' };
    const giveUp = (env = {}) => bed.run('give-up.sh', [], { ...settings, ...env });
    const shipped = () => JSON.parse(bed.read('events')).map((event) => event.message);
    beforeEach(() => {
      bed.write('var/lib/cloud/data/instance-id', 'i-0abc\n');
      bed.standIn('systemctl', '[[ $1 == show ]] && echo exit-code');
      bed.standIn('aws', '[[ $4 != put-log-events ]] || printf %s "${@: -1}" >"$ECS_HPC_ROOT/events"');
      bed.write('run/ecs-hpc/boot-step', 'preparing the node\n');
    });

    test('ships the log and the cause as text, and keeps the node', () => {
      const line = '"é" \\n $(touch "$ECS_HPC_ROOT/ran") `x` \u001b[0m *';
      bed.write('var/log/ecs-hpc/boot.log', `first\n${line}\n`);
      expect(giveUp().code).toBe(0);
      const cause = `Start-up failed while preparing the node: ${line}`;
      expect(shipped()).toEqual([`first\n${line}\n`, cause]);
      expect(bed.read('run/ecs-hpc/boot-failed')).toBe(`${cause}\n`);
      expect(bed.has('ran')).toBe(false);
      expect(bed.calls().join()).not.toContain('autoscaling');
    });

    test('ships the end of a huge binary log', () => {
      bed.write('var/log/ecs-hpc/boot.log', Buffer.concat([Buffer.alloc(1e6, '01ff', 'hex'), Buffer.from('end')]));
      giveUp();
      expect(shipped()).toEqual([expect.stringMatching(/end$/), expect.stringMatching(/^Start-up failed.*end$/)]);
    });

    test('has the node replaced even when the log group cannot be reached', () => {
      bed.standIn('aws', '[[ $3 == autoscaling ]]');
      expect(giveUp({ ON_STARTUP_FAILURE: 'replace' }).code).toBe(0);
      expect(bed.calls().pop()).toMatch(/auto-scaling-group --instance-id i-0abc --no-should-decrement/);
    });

    test('keeps a node that has tasks', () => {
      bed.standIn('docker', 'echo 0123456789ab');
      giveUp({ ON_STARTUP_FAILURE: 'replace' });
      expect(bed.calls().join()).not.toMatch(/autoscaling|poweroff/);
    });

    test('user data that is still running is named, and stays failed', () => {
      fs.rmSync(bed.path('run/ecs-hpc/boot-step'));
      bed.standIn('systemctl', '[[ $1 == is-active ]] && echo activating');
      giveUp();
      expect(shipped()).toEqual(['Start-up passed startupTimeout (600s) while running user data']);
      expect(bed.has(USER_DATA_OK)).toBe(false);
    });

    test('does nothing if the boot finishes just as time runs out', () => {
      bed.standIn('systemctl', `[[ $1 == stop ]] && touch "$ECS_HPC_ROOT/${GATE}"`);
      giveUp();
      expect(bed.calls('aws')).toEqual([]);
      expect(bed.has('run/ecs-hpc/boot-failed')).toBe(false);
    });
  });

  describe('placeholder-image.sh', () => {
    const importInto = `case $1 in
      image) exit 1 ;;
      import) mkdir "$ECS_HPC_ROOT/image" && tar -xC "$ECS_HPC_ROOT/image" ;;
    esac`;

    test('leaves an image that exists alone', () => {
      bed.standIn('docker');
      expect(bed.run('placeholder-image.sh', ['localhost/p:1']).code).toBe(0);
      expect(bed.calls()).toEqual(['docker image inspect localhost/p:1']);
    });

    test('takes the binary behind a coreutils-single script', () => {
      const binary = fs.readFileSync(bed.path('bin/sleep'));
      bed.write('bin/coreutils', binary);
      bed.write('bin/sleep', `#!${bed.path('bin/coreutils')} --coreutils-prog-shebang=sleep\n`);
      bed.standIn('docker', importInto);
      expect(bed.run('placeholder-image.sh', ['localhost/p:1']).code).toBe(0);
      expect(fs.readFileSync(bed.path('image/sleep')).equals(binary)).toBe(true);
    });

    test('fails when Docker does', () => {
      bed.standIn('docker', 'exit 1');
      expect(bed.run('placeholder-image.sh', ['localhost/p:1']).code).toBe(1);
    });
  });
});
