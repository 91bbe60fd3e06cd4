import * as fc from 'fast-check';
import { joined } from '../../../../../agent/features/pools/oci-config';
import { describeFollowing, isWorthFollowing } from '../../../../../bin/ecs-hpc/commands/pool/following';
import { poolConstraint, poolLabel, poolsAttribute } from '../../../../../lib/model/features/pools/spec';
import { POOL_CREATE } from '../../../../../lib/model/features/pools/verbs';
import { decodeText, encodeText, parseRequest } from '../../../../../lib/model/verbs/requests';
import { parseQuery } from '../../../../sandbox/ecs/query';

const SEEDED = { seed: 5, numRuns: 300 };

test('a constraint matches the pool and version that it names, and no longer or similar name', () => {
  const word = fc.stringMatching(/^[ab][ab.-]{0,2}$/);
  const pool = fc.record({ name: word, version: fc.option(word, { nil: undefined }) });
  const property = fc.property(fc.array(pool, { maxLength: 6 }), pool, (ready, asked) => {
    const value = poolsAttribute(ready.map(({ name, version }) => poolLabel(name, version)));
    const constraint = poolConstraint(asked.name, asked.version);
    const expected = ready.some(({ name, version }) => name === asked.name && (asked.version ?? version) === version);
    expect(value).toMatch(/^[\w.@:-]+$/);
    expect(parseQuery(constraint)(() => [value])).toBe(expected);
    // ECS may look for the pattern anywhere in the value.
    expect(new RegExp(constraint.split(' =~ ')[1]).test(value)).toBe(expected);
  });
  fc.assert(property, SEEDED);
});

test('any text passes through the few characters that a document takes', () => {
  const property = fc.property(fc.string({ unit: 'binary' }), (text) => {
    expect(encodeText(text)).toMatch(/^[A-Za-z0-9_.,:+/%=@-]*$/);
    expect(decodeText('source', encodeText(text))).toBe(text);
  });
  fc.assert(property, SEEDED);
  expect(() => decodeText('source', '100%')).toThrow('%25');
});

test.each([
  [{ size: undefined }, 'has no size'],
  [{ size: '25' }, 'has no unit'],
  [{ size: '0GiB' }, 'delete the pool'],
  [{ source: 'https://data/llm/' }, 'not an S3 URL'],
  [{ sourceVersion: 'v1' }, 'needs a source'],
  [{ command: ['load'] }, 'needs an image'],
  [{ image: '--privileged' }, 'not an image URI'],
  [{ uid: 'alice' }, 'not a numeric id'],
  [{ mode: '999' }, 'octal'],
  [{ numa: 'bind:0,exec' }, 'NUMA policy'],
  [{ hugePages: 'yes' }, 'true or false'],
  [{ ipcNamespace: true }, 'filled by a loader'],
])('creating a pool with %j is refused', (options, cause) => {
  expect(() => parseRequest(POOL_CREATE, { name: 'weights', size: '1GiB', ...options })).toThrow(cause);
});

describe("a container's OCI configuration", () => {
  const find = (source) =>
    source === '/pools/genome' ? { pool: 'genome', source: '/v1', namespace: '/v1.ipc', isLoading: false } : undefined;
  const config = (source, namespaces) => ({
    mounts: [{}, { source, options: ['rbind', 'rw'] }],
    linux: { namespaces },
  });

  test("gets the pool's namespace, and that same version's files read-only", () => {
    expect(joined(config('/pools/genome', [{ type: 'pid' }, { type: 'ipc' }]), find)).toEqual({
      mounts: [{}, { source: '/v1', options: ['rbind', 'ro', 'nosuid', 'nodev'] }],
      linux: { namespaces: [{ type: 'pid' }, { type: 'ipc', path: '/v1.ipc' }] },
    });
    expect(joined(config('/pools/other', [{ type: 'ipc' }]), find)).toBeUndefined();
  });

  test.each([[[]], [[{ type: 'ipc', path: '/proc/7/ns/ipc' }]]])(
    'is refused if it shares other IPC: %j',
    (namespaces) => {
      expect(() => joined(config('/pools/genome', namespaces), find)).toThrow('leave ipcMode out');
    },
  );
});

test('the CLI follows loads, adding them up, but waits for room or for users only if told to', () => {
  const waiting = (pool) => ({ instanceId: 'i-1', outcome: 'waiting' as const, message: '', pool });
  const loading = (gib) =>
    waiting({ state: 'loading', progress: { files: 1, bytes: gib * 2 ** 30, totalBytes: 2 ** 32 } });
  expect(describeFollowing('weights', [loading(1), loading(3)])).toBe(
    'Loading "weights" on 2 instances: 50% (4 GiB of 8 GiB)',
  );

  const results = [loading(1), waiting({ state: 'waiting' }), waiting({ state: 'deleting', detail: 'in use' })];
  expect(results.map((result) => isWorthFollowing(result, false))).toEqual([true, false, false]);
  expect(results.map((result) => isWorthFollowing(result, true))).toEqual([true, true, true]);
});
