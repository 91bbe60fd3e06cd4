import * as fs from 'node:fs';
import * as path from 'node:path';
import { ask } from '../../../../agent/core/control/client';
import { upgrade } from '../../../../agent/core/upgrade/upgrade';
import { describeScripts, INSTALL, ScriptBed, SERVE_ARCHIVE } from '../install/script-bed';

/* The files and the download script are real, and systemd and the daemon are modelled. test/host/boot has them all. */

jest.mock('../../../../agent/core/control/client');
jest.mock('node:timers/promises', () => ({ setTimeout: async (ms) => jest.advanceTimersByTime(ms) }));

const [OLDER, OLD, NEW] = ['0', '1', '2'].map((digit) => digit.repeat(12));
const STATE = 'var/lib/ecs-hpc/state.json';

describeScripts('upgrade', () => {
  let bed: ScriptBed;
  let options;
  let unit: { build?: string; pid: number; actions: string[] };
  /** What a build does once started. By default it answers for ever. */
  let onStart: Record<string, () => void>;

  const current = () => path.basename(fs.readlinkSync(bed.path('opt/ecs-hpc/current')));
  const installed = () => fs.readdirSync(bed.path('opt/ecs-hpc/versions')).sort();
  const crash = () => Object.assign(unit, { build: undefined, pid: 0 });
  const host: never = {
    path: (file) => bed.path(file),
    async run(command, args) {
      if (command === 'bash') return bed.bash(args);
      if (args[0] !== 'show') unit.actions.push(args.join(' '));
      if (args[0] === 'stop') crash();
      if (args[0] === 'restart') {
        Object.assign(unit, { build: current(), pid: 100 + unit.actions.length });
        onStart[current()]?.();
      }
      return { code: 0, stdout: `${unit.pid}\n`, stderr: '' };
    },
  };

  beforeEach(() => {
    jest.useFakeTimers();
    bed = new ScriptBed();
    options = { source: 's3://assets/agent.tar.gz', sha256: bed.archive(NEW), build: NEW };
    unit = { build: OLD, pid: 99, actions: [] };
    onStart = {};
    for (const build of [OLDER, OLD]) {
      fs.cpSync(INSTALL, bed.path(`opt/ecs-hpc/versions/${build}/install`), { recursive: true });
    }
    fs.symlinkSync(`versions/${OLD}`, bed.path('opt/ecs-hpc/current'));
    bed.write('etc/ecs-hpc/spec.json', '{"region":"eu-west-1"}');
    bed.write('run/ecs-hpc/gate-open', '');
    bed.write(STATE, '{"version":1,"mark":"before"}');
    bed.standIn('aws', SERVE_ARCHIVE);
    jest.mocked(ask).mockImplementation(async () => ({ status: unit.build && { agent: { build: unit.build } } }));
  });
  afterEach(() => {
    jest.useRealTimers();
    bed.remove();
  });

  async function expectUntouched(reply, outcome, message) {
    expect(await reply).toMatchObject({ outcome, message: expect.stringMatching(message) });
    expect([current(), unit.actions]).toEqual([OLD, []]);
  }

  test("restarts only the agent's unit, and keeps one earlier build", async () => {
    expect(await upgrade(host, options)).toEqual({ outcome: 'done', message: `upgraded from build ${OLD} to ${NEW}` });
    expect(unit.actions).toEqual(['restart ecs-hpc-agent.service']);
    expect([current(), installed()]).toEqual([NEW, [OLD, NEW]]);
  });

  test('a dry run, and the build that already runs, download nothing', async () => {
    await expectUntouched(upgrade(host, { ...options, dryRun: true }), 'done', /would upgrade/);
    await expectUntouched(upgrade(host, { ...options, build: OLD }), 'done', /already at/);
    expect(bed.calls('aws')).toEqual([]);
  });

  test.each([
    [{ source: '--debug' }, /--source "--debug".*s3:\/\//],
    [{ sha256: 'abc' }, /--sha256 "abc".*64/],
    [{ build: '../../etc' }, /--build "..\/..\/etc".*12/],
    [{ sha256: 'f'.repeat(64) }, /failed 3 times.*has sha256 \w{64}, not f{64}/],
    [{ build: '3'.repeat(12) }, /holds build 2{12}, not 3{12}/],
  ])('refuses %j', async (change, message) => {
    await expectUntouched(upgrade(host, { ...options, ...change }), 'refused', message);
    expect(installed()).not.toContain(NEW);
  });

  test('is refused while another runs, but not after one was killed', async () => {
    bed.write(`run/ecs-hpc/upgrading/${process.ppid}`, '');
    await expectUntouched(upgrade(host, options), 'refused', /another upgrade/);
    const endedPid = bed.bash(['-c', 'echo $$']).stdout.trim();
    fs.renameSync(bed.path(`run/ecs-hpc/upgrading/${process.ppid}`), bed.path(`run/ecs-hpc/upgrading/${endedPid}`));
    expect((await upgrade(host, options)).outcome).toBe('done');
  });

  test('upgrades an agent that is down, unless the node never started', async () => {
    crash();
    fs.rmSync(bed.path('run/ecs-hpc/gate-open'));
    await expectUntouched(upgrade(host, options), 'refused', /did not finish starting/);
    bed.write('run/ecs-hpc/gate-open', '');
    expect((await upgrade(host, options)).outcome).toBe('done');
  });

  test.each([
    ['exits at once', () => crash(), /exited/],
    ['never answers', () => Object.assign(unit, { build: undefined }), /did not answer within 45 s/],
    ['answers, then is restarted', () => setTimeout(() => unit.pid++, 2000), /exited/],
    ['answers, then hangs', () => setTimeout(() => delete unit.build, 2000), /stopped answering/],
  ])('rolls back a build that %s', async (_, behaviour, cause) => {
    onStart[NEW] = behaviour;
    const { outcome, message } = await upgrade(host, options);
    expect(outcome).toBe('refused');
    expect(message).toMatch(cause);
    expect(message).toContain(`rolled back to build ${OLD}`);
    expect([current(), unit.build, installed()]).toEqual([OLD, OLD, [OLD]]);
  });

  test.each([
    ['puts back state that moved to a newer format', 2, 'before'],
    ['keeps changes made in the same format', 1, 'after'],
  ])('a rollback %s', async (_, version, mark) => {
    onStart[NEW] = () => {
      bed.write(STATE, JSON.stringify({ version, mark: 'after' }));
      crash();
    };
    await upgrade(host, options);
    expect(JSON.parse(bed.read(STATE))).toEqual({ version: 1, mark });
  });

  test('says so when the rollback fails too', async () => {
    onStart = { [NEW]: crash, [OLD]: crash };
    expect((await upgrade(host, options)).message).toMatch(/did not come up.*nor did build 1{12}/);
  });
});
