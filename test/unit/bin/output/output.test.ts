import { explain } from '../../../../bin/ecs-hpc/aws/explain-error';
import { Failure } from '../../../../bin/ecs-hpc/output/failure';
import { changeReport } from '../../../../bin/ecs-hpc/output/change-report';
import { statusReport } from '../../../../bin/ecs-hpc/commands/status/status-report';
import { table, usesColour } from '../../../../bin/ecs-hpc/output/style';
import { resultFor } from '../../../../bin/ecs-hpc/fleet/instance-result';
import { findReply, parseCapacityRecord } from '../../../../bin/ecs-hpc/fleet/replies/schema';
import { awsError, figures, id, NOW, PLAIN, record, reservation, statusReply, target } from '../fixtures';

describe('a change', () => {
  test.each([
    [['done', 'skipped'], 'done', 0],
    [['done', 'waiting'], 'waiting', 3],
    [['waiting', 'refused'], 'refused', 1],
    [['refused', 'failed', 'done'], 'failed', 1],
  ])('with outcomes %j is %s and exits %d', (outcomes, outcome, exitCode) => {
    const results = outcomes.map((each, index) => resultFor(target(index), each, `cause ${index}`));
    const report = changeReport({ command: 'reserve', cluster: 'c' }, [], results, PLAIN);
    expect(report).toMatchObject({ exitCode, json: { outcome } });
    for (const [index, each] of outcomes.entries()) {
      expect(report.text).toMatch(new RegExp(`^${id(index)} +gpu +${each} +cause ${index}$`, 'm'));
    }
  });
});

describe('status', () => {
  const report = (...answers) =>
    statusReport({ selection: { cluster: 'c' }, fleet: { records: [record()], strays: [] }, answers, now: NOW }, PLAIN);

  test("shows ECS's figures beside the node's report", () => {
    const reply = statusReply({
      agent: { version: '0.0.9', build: 'old' },
      keptBusy: true,
      reservations: [
        reservation({ expiresAt: new Date(NOW + 5_400_000).toISOString() }),
        reservation({ name: 'big', state: 'waiting', held: figures(1024), untilIdle: true, detail: 'no room' }),
      ],
      problems: [{ code: 'placeholder-lost', message: 'one was killed' }],
    });
    const { text, json, exitCode } = report({ instance: target(1), reply });
    expect(exitCode).toBe(0);
    expect(text).toMatch(/ACTIVE +98400\/124000 +15\.5\/16 +ready +1 +2 GiB and 0\.5 vCPU +3s ago/);
    expect(text).toMatch(/cache +live +held +25 GiB +ends in 1h 30m/);
    expect(text).toMatch(/big +live +waiting +1 GiB \(wants 25 GiB\) +until idle/);
    for (const note of ['"big": no room', 'placeholder-lost: one was killed', 'being scaled in', 'ecs-hpc upgrade']) {
      expect(text).toContain(note);
    }
    expect(json.instances).toMatchObject([{ ecs: target(1).ecs, node: reply.status, agentOutdated: true }]);
  });

  test('has no notes on a healthy node', () => {
    expect(report({ instance: target(1), reply: statusReply() }).text).not.toContain('NOTE');
  });

  test.each([
    [{ failure: new Failure('ssm-offline', 'the cause') }],
    [{ reply: { outcome: 'refused', message: 'the cause' } }],
  ])("keeps ECS's figures for a node that gives no status", (answer) => {
    const { text, exitCode } = report({ instance: target(1), ...answer });
    expect(exitCode).toBe(1);
    expect(text).toMatch(/98400\/124000 .* no answer/);
    expect(text).toContain(`${id(1)}  the cause`);
  });

  test('of a capacity at zero succeeds', () => {
    expect(report()).toMatchObject({ exitCode: 0, text: 'Capacity gpu: 0 instances' });
  });
});

describe('tables', () => {
  const arn = `arn:${'x'.repeat(60)}`;
  const rows = [['one', `${'word '.repeat(30)}${arn}`]];

  test('keep a row on one line in a pipe, and wrap without loss on a terminal', () => {
    expect(table(['A', 'B'], rows, PLAIN).split('\n')).toHaveLength(2);
    const lines = table(['A', 'B'], rows, { colour: false, columns: 50 }).split('\n');
    expect(lines.filter(({ length }) => length > 50).map((line) => line.trim())).toEqual([arn]);
    expect(lines.slice(1).join(' ').split(/ +/)).toEqual(rows[0].join(' ').split(' '));
  });

  test("pass none of a node's control characters on", () => {
    expect(table(['A'], [['a\u001b[2Jb\nc']], PLAIN)).toBe('A\na [2Jb c');
  });

  test('are coloured only on a terminal that wants it', () => {
    expect(usesColour(true, {})).toBe(true);
    expect(usesColour(false, {})).toBe(false);
    expect(usesColour(true, { NO_COLOR: '1' })).toBe(false);
    expect(usesColour(true, { TERM: 'dumb' })).toBe(false);
  });
});

describe('what others wrote', () => {
  test("a reply is found among other output, with a newer agent's fields kept", () => {
    const reply = { ...statusReply({ gpus: 4 }), extra: true };
    expect(findReply(`noise\n{"a":1}\n${JSON.stringify(reply)}\n\n----------ERROR-------\nexit status 1`)).toEqual(
      reply,
    );
    expect(findReply(JSON.stringify(reply).slice(0, 100))).toBeUndefined();
  });

  test('a record may list more documents than this version knows, but not fewer', () => {
    const withDocuments = (documents) => parseCapacityRecord(JSON.stringify({ ...record(), documents }));
    expect(withDocuments({ ...record().documents, pool: 'p' })?.capacity).toBe('gpu');
    expect(withDocuments({ status: 's' })).toBeUndefined();
  });
});

test.each([
  [awsError('ExpiredTokenException'), 'bad-credentials', 'aws sso login --profile ops'],
  [awsError('CredentialsProviderError', 'The SSO session has expired'), 'bad-credentials', 'have expired'],
  [awsError('CredentialsProviderError'), 'no-credentials', 'check profile "ops"'],
  [awsError('UnrecognizedClientException'), 'bad-credentials', 'get-caller-identity'],
  [awsError('AccessDeniedException'), 'access-denied', 'grantOperate()'],
  [Object.assign(new AggregateError([]), { code: 'ECONNREFUSED' }), 'endpoint-unreachable', 'ECONNREFUSED'],
  [awsError('TimeoutError'), 'endpoint-unreachable', 'eu-west-1'],
  [awsError('Surprise', 'first\n    at second'), 'unexpected', /^ssm:SendCommand failed with Surprise: first$/],
])('SDK error %# is explained', (error, code, words) => {
  const context = {
    action: 'ssm:SendCommand',
    cluster: 'c',
    region: 'eu-west-1',
    profile: 'ops',
    grant: 'grantOperate',
  };
  expect(explain(error, context)).toMatchObject({ code });
  expect(explain(error, context).message).toMatch(words);
});
