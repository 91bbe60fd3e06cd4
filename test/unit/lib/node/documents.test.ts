import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { Template } from 'aws-cdk-lib/assertions';
import * as fc from 'fast-check';
import { NODE_PATHS } from '../../../../lib/model/layout';
import { UPGRADE } from '../../../../lib/model/verbs/core';
import { documentContent } from '../../../../lib/node/document-content';
import { only, resources, userDataOf, withCapacity } from '../fixtures';

const { stack } = withCapacity();
const documents = Object.fromEntries(
  resources(stack, 'AWS::SSM::Document').map((document) => [document.Content.mainSteps[0].name, document]),
);
const parametersOf = (verb) => documents[verb].Content.parameters ?? {};

let root;
beforeEach(() => {
  root = fs.mkdtempSync(path.join(os.tmpdir(), 'documents-'));
});
afterEach(() => fs.rmSync(root, { recursive: true }));

const install = (name, script) => fs.writeFileSync(path.join(root, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
const PRINT_ARGUMENTS = `printf '%s\\n' "$@"`;

/** Pastes the values in as the SSM agent does, and runs the result with only the stand-ins on PATH. */
function run(verb, values = {}) {
  const script = documents[verb].Content.mainSteps[0].inputs.runCommand
    .join('\n')
    .replace(/\{\{ (\w+) \}\}/g, (_, name) => values[name] ?? parametersOf(verb)[name].default);
  const { status, stdout } = spawnSync('/bin/sh', ['-c', script], {
    env: { PATH: root, ECS_HPC_ROOT: root },
    encoding: 'utf8',
  });
  return { status, lines: stdout.split('\n').slice(0, -1) };
}

test('the record and the outputs name six documents that can run on instances and be updated', () => {
  const parameter = only(stack, 'AWS::SSM::Parameter');
  expect(parameter.Name).toBe('/ecs-hpc/Cluster/capacities/gpu');
  expect(parameter.Value).not.toMatch(/\{\{|\}\}/);
  const record = JSON.parse(parameter.Value);
  expect(record).toMatchObject({
    version: 1,
    capacity: 'gpu',
    autoScalingGroup: 'GpuGroupASG',
    logGroup: 'GpuAgentLogs',
  });
  expect(Object.keys(documents)).toEqual(['status', 'reserve', 'release', 'retire', 'upgrade', 'apply']);

  const outputs = Object.values(Template.fromStack(stack).toJSON().Outputs).map(({ Value }) => Value.Ref.slice(0, -8));
  for (const [verb, document] of Object.entries(documents)) {
    expect(document).toMatchObject({
      Name: record.documents[verb],
      TargetType: '/AWS::EC2::Instance',
      UpdateMethod: 'NewVersion',
    });
    expect(outputs).toContain(document.id);
  }
});

describe('the shell text', () => {
  test.each([
    ['status', {}, ''],
    ['reserve', { Name: 'cache', Memory: '25GiB' }, '--memory=25GiB -- cache'],
    [
      'reserve',
      {
        Name: 'a',
        Cpu: '2vcpu',
        For: '6h',
        IssuedAt: '2027-01-31T09:30:00+01:00',
        UntilIdle: 'true',
        Now: 'true',
        DryRun: 'true',
      },
      '--cpu=2vcpu --for=6h --issued-at=2027-01-31T09:30:00+01:00 --until-idle --now --dry-run -- a',
    ],
    ['release', { Name: '--help' }, '-- --help'],
    ['retire', {}, ''],
    ['retire', { Deadline: '=' }, '--deadline=='],
    ['retire', { Deadline: '2h', Replace: 'true' }, '--deadline=2h --replace'],
  ])('of %s passes %j to the agent', (verb, values, rest) => {
    install('ecs-hpc-agent', PRINT_ARGUMENTS);
    expect(run(verb, values)).toEqual({ status: 0, lines: `${verb} --json ${rest}`.trim().split(' ') });
  });

  test('of upgrade names the archive that new instances get', () => {
    install('ecs-hpc-agent', PRINT_ARGUMENTS);
    const [source, sha256] = ['SOURCE', 'SHA256'].map(
      (name) => new RegExp(`AGENT_${name}='(.+)'`).exec(userDataOf(stack))[1],
    );
    const { agentBuild } = JSON.parse(only(stack, 'AWS::SSM::Parameter').Value);
    expect(run('upgrade').lines).toEqual([
      'upgrade',
      '--json',
      `--source=${source}`,
      `--sha256=${sha256}`,
      `--build=${agentBuild}`,
    ]);
  });

  describe('of apply', () => {
    const agent = (upgrade) => `if [ "$1" = upgrade ]; then ${upgrade}; else echo "$1"; fi`;
    const BUSY = 'echo another upgrade is running on this node; exit 1';
    beforeEach(() => {
      fs.mkdirSync(path.dirname(path.join(root, NODE_PATHS.gate)), { recursive: true });
      fs.writeFileSync(path.join(root, NODE_PATHS.gate), '');
      install('readlink', 'echo versions/older');
      install('sleep', ': >"$ECS_HPC_ROOT/slept"');
    });

    test.each([
      ['applies nothing after a failed upgrade', 'echo rolled back; exit 1', 1, 'rolled back'],
      ["waits for an operator's upgrade", `[ -e "$ECS_HPC_ROOT/slept" ] || { ${BUSY}; }`, 0, 'apply'],
      ['does not wait for ever', BUSY, 1, 'another upgrade is running on this node'],
    ])('%s', (_, upgrade, status, line) => {
      install('ecs-hpc-agent', agent(upgrade));
      expect(run('apply')).toEqual({ status, lines: [line] });
    });
  });

  test.each([
    [0, 0],
    [3, 0],
    [1, 1],
    [2, 1],
    [137, 1],
    [194, 1],
  ])("turns the agent's exit code %i into %i", (code, status) => {
    install('ecs-hpc-agent', `exit ${code}`);
    expect(run('status').status).toBe(status);
  });

  test('waits while the link to the agent dangles', () => {
    fs.symlinkSync(path.join(root, 'launcher'), path.join(root, 'ecs-hpc-agent'));
    install('pending', PRINT_ARGUMENTS);
    install('sleep', `echo slept; /bin/mv "$ECS_HPC_ROOT/pending" "$ECS_HPC_ROOT/launcher"`);
    expect(run('status')).toEqual({ status: 0, lines: ['slept', 'status', '--json'] });
  });

  test('refuses as soon as the boot has failed', () => {
    fs.mkdirSync(path.join(root, 'run/ecs-hpc'), { recursive: true });
    install('sleep', `: >"$ECS_HPC_ROOT/run/ecs-hpc/boot-failed"`);
    const { status, lines } = run('status');
    expect(status).toBe(1);
    expect(lines.map((line) => JSON.parse(line))).toEqual([
      { outcome: 'refused', message: expect.stringContaining('the boot failed') },
    ]);
  });

  test('refuses after startupTimeout, before SSM would kill it', () => {
    install('sleep', 'echo "$1"');
    const { status, lines } = run('status');
    expect(status).toBe(1);
    expect(JSON.parse(lines.pop())).toEqual({
      outcome: 'refused',
      message: expect.stringContaining('not installed after 15m'),
    });
    expect(lines.reduce((total, seconds) => total + Number(seconds), 0)).toBe(900);
    expect(Number(documents.status.Content.mainSteps[0].inputs.timeoutSeconds)).toBeGreaterThan(1800);
  });
});

describe('parameters', () => {
  const all = Object.keys(documents).flatMap((verb) => Object.values(parametersOf(verb)));
  // The SSM agent does not look at allowedValues.
  const accepts = ({ allowedPattern = '' }, value) => new RegExp(allowedPattern).test(value);

  test.each([
    "a'; id; '",
    'a"',
    '$(id)',
    '`id`',
    '$HOME',
    '{{ssm:/secret}}',
    'a\\',
    'a\nid',
    '\na',
    'a;b',
    "true'; id; 'false",
    'x'.repeat(501),
  ])('all refuse %j', (value) => expect(all.filter((parameter) => accepts(parameter, value))).toEqual([]));

  test.each(['25 GiB', '1,5G', '25', '-1G', '+1G', '50%', ''])('Memory lets %j reach the agent', (value) =>
    expect(accepts(parametersOf('reserve').Memory, value)).toBe(true),
  );

  test('a switch takes true or false, and nothing else', () => {
    const taken = ['true', 'false', 'yes', 'True', 'truefalse', ''].filter((it) =>
      accepts(parametersOf('reserve').Now, it),
    );
    expect(taken).toEqual(['true', 'false']);
  });

  test('patterns are one anchored class with a repeat that Go compiles', () => {
    for (const { allowedPattern } of all.filter(({ allowedValues }) => !allowedValues)) {
      expect(allowedPattern).toMatch(/^\^\[[^\]\\]+\]\{\d,\d{1,3}\}\$$/);
    }
  });

  test('whatever a pattern accepts arrives as one unchanged argument', () => {
    install('ecs-hpc-agent', PRINT_ARGUMENTS);
    const { Name, Memory } = parametersOf('reserve');
    const accepted = ({ allowedPattern }) => fc.stringMatching(new RegExp(allowedPattern));
    fc.assert(
      fc.property(accepted(Name), accepted(Memory), (name, memory) => {
        const { lines } = run('reserve', { Name: name, Memory: memory });
        expect(lines).toEqual(['reserve', '--json', ...(memory ? [`--memory=${memory}`] : []), '--', name]);
      }),
      { seed: 1, numRuns: 50 },
    );
  });
});

test("fails on a document above SSM's limit", () => {
  const agent = { source: `s3://${'x'.repeat(65_000)}`, sha256: '0', build: '0' };
  expect(() => documentContent(UPGRADE, { capacity: 'gpu', startupTimeoutMs: 1000, agent })).toThrow(
    "SSM's limit is 65536",
  );
});
