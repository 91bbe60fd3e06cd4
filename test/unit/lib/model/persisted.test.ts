import fc from 'fast-check';
import { describeEntry, KEEP_REPLACED_MS, MAX_PERSISTED_NAMES, planPersist } from '../../../../lib/model/persisted';
import { storeChange } from '../../../../lib/model/persisted-folder';
import { RESERVE } from '../../../../lib/model/verbs/core';
import { parseRequest } from '../../../../lib/model/verbs/requests';
import { SimulatedFolder } from '../../agent/core/persisted/simulated-folder';

const reserve = (name, memory) => ({ verb: 'reserve', name, memory, cpu: 0 });
const release = (name) => ({ verb: 'release', name });
const pool = (action, fields = {}) => ({ verb: 'pool', action, name: 'llm', ...fields });
const CREATE = pool('create', { size: 1024, s3: 's3://models/v1/', sourceVersion: 'v1', uid: 7 });

let folder: SimulatedFolder;
beforeEach(() => {
  folder = new SimulatedFolder();
});

const holdings = () => Object.fromEntries(folder.persisted.entries.map(({ name, holding }) => [name, holding]));
const store = ({ parameter }) => storeChange(folder.port(), parameter);

describe('a pool', () => {
  beforeEach(() => folder.persist(CREATE));

  test('is stored whole after each action', async () => {
    await folder.persist(pool('resize', { size: 2048 }));
    const { issuedAt } = await folder.persist(pool('refresh', { s3: 's3://models/v2/' }));
    const whole = { size: 2048, s3: 's3://models/v2/', uid: 7, refreshedAt: issuedAt };
    expect(holdings().llm).toEqual(whole);
    expect(JSON.parse([...folder.parameters.values()].at(-1).value).result).toEqual(whole);
  });

  test('keeps its label only while its source stays', async () => {
    await folder.persist(pool('refresh'));
    expect(describeEntry(folder.persisted.entries[0])).toBe(
      'pool "llm" is persisted as 1 GiB from s3://models/v1/ (v1)',
    );
  });

  test.each([
    [0, 1],
    [1, 0],
  ])('has both a refresh and a resize that were made at once, stored in the order %i, %i', async (first, second) => {
    const plans = [pool('refresh', { s3: 's3://models/v2/' }), pool('resize', { size: 4096 })].map((it) =>
      folder.plan(it),
    );
    await store(plans[first]);
    const seenByNodes = folder.persisted.entries[0].issuedAt;
    await store(plans[second]);
    expect(holdings().llm).toMatchObject({ s3: 's3://models/v2/', size: 4096 });
    expect(folder.persisted.entries[0].issuedAt).toBeGreaterThan(seenByNodes);
  });

  test('may have braces in its command, which Parameter Store reserves', async () => {
    const command = ['echo', '{{ssm:x}}', '\\{{{'];
    await folder.persist(pool('refresh', { image: 'loader', command }));
    expect([...folder.parameters.values()].at(-1).value).not.toMatch(/\{\{|\}\}/);
    expect(holdings().llm.command).toEqual(command);
  });

  test.each([
    [pool('create', { size: 6 }), /already persisted, with other settings/],
    [pool('resize', { name: 'other', size: 6 }), /not persisted, so there is no definition to resize/],
    [pool('refresh', { command: ['x'] }), /needs an image/],
    [pool('refresh', { image: 'loader', command: ['é'.repeat(1100)] }), /takes 4\d+ bytes once persisted.* holds 4096/],
    [pool('resize', { size: 6, issuedAt: 1 }), /was persisted by one issued at/],
  ])('refuses %#', (request, message) => {
    expect(() => folder.plan(request)).toThrow(message);
  });
});

test('whatever operators do at once, it ends as if they had gone in order of issue, and pruning changes nothing', async () => {
  const change = fc.oneof(
    fc.tuple(fc.constantFrom('a', 'b'), fc.integer({ min: 6, max: 99 })).map(([name, mib]) => reserve(name, mib)),
    fc.constantFrom('a', 'b').map(release),
    fc.integer({ min: 6, max: 99 }).map((size) => pool('resize', { size })),
    fc.nat(9).map((version) => pool('refresh', { s3: `s3://models/v${version}/` })),
  );
  const round = fc.record({
    changes: fc.array(fc.tuple(change, fc.nat(9)), { minLength: 1, maxLength: 4 }),
    pauseMs: fc.constantFrom(100, KEEP_REPLACED_MS),
  });
  await fc.assert(
    fc.asyncProperty(fc.array(round, { maxLength: 6 }), async (rounds) => {
      folder = new SimulatedFolder();
      await folder.persist(CREATE);
      const expected = { llm: { size: 1024, s3: 's3://models/v1/' } };
      for (const { changes, pauseMs } of rounds) {
        const plans = changes.map(([request, delay]) => ({ ...folder.plan(request), delay }));
        for (const plan of plans.toSorted((a, b) => a.delay - b.delay)) await store(plan);
        for (const [{ verb, action, name, ...fields }] of changes as never[][]) {
          expected[name] = verb === 'release' ? undefined : { ...expected[name], ...(fields as object) };
        }
        expect(holdings()).toMatchObject(expected);
        folder.time += pauseMs;
      }
    }),
    { seed: 14, numRuns: 150 },
  );
});

test('years of changes leave one parameter for each name, and a few endings', async () => {
  for (let day = 0; day < 40; day++) {
    await folder.persist(reserve('cache', 100 + day));
    await folder.persist(reserve(`job-${day}`, 100));
    await folder.persist(release(`job-${day}`));
    folder.time += 86_400_000;
  }
  await folder.persist(reserve('last', 100));
  expect(folder.parameters.size).toBeLessThanOrEqual(13);
  expect(Object.entries(holdings()).filter(([, holding]) => holding)).toEqual([
    ['cache', { memory: 139, cpu: 0 }],
    ['last', { memory: 100, cpu: 0 }],
  ]);
});

test('a command that reaches its last node after its parameter was pruned is not stored again', async () => {
  const planOnNode = () =>
    planPersist(
      folder.persisted,
      { ...reserve('cache', 100), issuedAt: folder.time },
      { standing: [], commandId: 'slow', now: folder.time },
    );
  await store(planOnNode() as never);
  for (const memory of [200, 300, 400]) {
    folder.time += KEEP_REPLACED_MS;
    await folder.persist(reserve('cache', memory));
  }
  expect(folder.parameters.size).toBe(2);
  folder.time += 1000;
  expect(planOnNode().parameter).toBeUndefined();
});

test('the limits refuse more, but never an ending', async () => {
  for (let index = 0; index < MAX_PERSISTED_NAMES; index++) await folder.persist(reserve(`r${index}`, 100));
  expect(() => folder.plan(reserve('more', 100))).toThrow('the limit is 20');
  for (let index = 1; index < 30; index++) await folder.persist(reserve('r0', 100 + index));
  expect(() => folder.plan(reserve('r0', 6))).toThrow('send it again in 10m');
  await folder.persist(release('r0'));
  folder.time += KEEP_REPLACED_MS;
  await folder.persist(reserve('r0', 6));
  expect(holdings().r0).toEqual({ memory: 6, cpu: 0 });
});

test('a name in the stack cannot be persisted, but one that it took over can be ended', async () => {
  expect(() => folder.plan(CREATE, ['pool:llm'])).toThrow('pool "llm" is in the stack');
  expect(() => folder.plan(release('cache'), ['cache'])).toThrow('is in the stack');
  await folder.persist(reserve('cache', 100));
  await folder.persist(release('cache'), ['cache']);
  expect(holdings()).toEqual({ cache: undefined });
});

test('a change from a clock that is ahead is taken back, and shuts nobody out', async () => {
  const fromTomorrow = { ...reserve('cache', 100), issuedAt: folder.time + 86_400_000 };
  await expect(folder.persist(fromTomorrow)).rejects.toThrow("ahead of AWS's clock");
  expect(folder.parameters.size).toBe(0);
});

test.each([
  ['text', 'hello', false],
  ['null', 'null', false],
  ['a bad size', (it) => ({ ...it, result: { memory: -1, cpu: 0 } }), false],
  ['another name', (it) => ({ ...it, request: { ...it.request, name: 'other' } }), false],
  ['a later version', () => ({ version: 2 }), true],
  ['a later verb', (it) => ({ ...it, request: { ...it.request, verb: 'disk' } }), true],
  ['a later field', (it) => ({ ...it, result: { ...it.result, disk: 1 } }), true],
])('a parameter with %s is skipped, and its whole name if a later release wrote it', async (_, damage, isLater) => {
  await folder.persist(reserve('cache', 100));
  await folder.persist(reserve('other', 100));
  const { parameter } = folder.plan(reserve('cache', 200));
  const value = typeof damage === 'string' ? damage : JSON.stringify(damage(JSON.parse(parameter.value)));
  folder.parameters.set(parameter.key, { ...parameter, value });

  const cause = expect.stringMatching(isLater ? /later release.*upgrade/ : /delete it/);
  expect(folder.persisted.unreadable).toMatchObject([{ key: parameter.key, cause }]);
  const held = { memory: 100, cpu: 0 };
  expect(holdings()).toEqual({ cache: isLater ? undefined : held, other: held });
  if (isLater) expect(() => folder.plan(reserve('cache', 300))).toThrow('later release');
});

test.each([{ for: '6h' }, { untilIdle: true }, { now: true }])('--persist refuses %j', (flags) => {
  const typed = { name: 'cache', memory: '1GiB', persist: true, ...flags };
  expect(() => parseRequest(RESERVE, typed)).toThrow(/^a persisted reservation/);
});
