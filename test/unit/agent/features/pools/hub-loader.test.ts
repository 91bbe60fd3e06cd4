import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { load } from '../../../../../agent/features/pools/hub-loader/load';
import { HubServer } from '../../../../sandbox/services/hub';

const LIMITS = { partBytes: 4000, silenceMs: 20_000, attempts: 3, pauseMs: 1, rateLimitMs: 60_000 };
const numbers = (count: number, from = 0) => Array.from({ length: count }, (_, index) => from + index).join(' ');
const FILES = {
  'config.json': '{"layers": 2}',
  'model.safetensors': numbers(4000),
  "original/it's 100% #größe?.pth": numbers(500, 7),
  'a/b/empty': '',
};

let hub: HubServer;
let parent: string;
beforeEach(async () => {
  hub = await HubServer.start();
  parent = fs.mkdtempSync(path.join(os.tmpdir(), 'hub-loader-'));
});
afterEach(() => {
  hub.close();
  fs.rmSync(parent, { recursive: true });
});

async function loadFrom(files, given?) {
  const { name = 'org/model', access, token, limits, ...options } = given ?? {};
  const into = fs.mkdtempSync(path.join(parent, 'pool-'));
  const source = `hf://${name}@${hub.commit(name, files, access)}`;
  const request = { source, endpoint: hub.url, into, capacityBytes: 2 ** 20, mode: 0o755, ...options };
  const events = [];
  await load({ ...request, limits: { ...LIMITS, ...limits } }, token, (event) => events.push(event));
  const held = fs
    .readdirSync(into, { recursive: true, encoding: 'utf8' })
    .filter((file) => fs.statSync(path.join(into, file)).isFile())
    .map((file) => [file, fs.readFileSync(path.join(into, file), 'utf8')]);
  return { into, events, held: Object.fromEntries(held) };
}

const callsOf = (kind: string) => hub.calls.filter((call) => call.kind === kind);
const always = (kind: string, fault) => {
  hub.onCall = (call) => (call.kind === kind ? fault : undefined);
};
/** For the calls of a kind that come after the plan's look at one byte. */
const atFirst = (times: number, kind: string, fault) => {
  let left = times;
  hub.onCall = (call) => (call.kind === kind && call.headers.range !== 'bytes=0-0' && left-- > 0 ? fault : undefined);
};

describe('a load', () => {
  test.each(['org/model', 'gpt2', 'datasets/org/name'])('of %s has every file, verified', async (name) => {
    const { held, events } = await loadFrom(FILES, { name });
    const bytes = Object.values(FILES).join('').length;
    expect(held).toEqual(FILES);
    expect(events[0]).toEqual({ event: 'planned', files: 4, bytes: 0, totalBytes: bytes });
    expect(events.at(-1)).toEqual({ event: 'done', files: 4, bytes, totalBytes: bytes, checksummedBytes: bytes });
  });

  test('takes its commit, though main has moved', async () => {
    const source = `hf://org/model@${hub.commit('org/model', { file: 'pinned' })}`;
    expect((await loadFrom({ file: 'later' }, { source })).held).toEqual({ file: 'pinned' });
  });

  test('asks the Hub once for all the ranges of a file, beside the plan', async () => {
    const file = numbers(40_000);
    expect((await loadFrom({ file })).held).toEqual({ file });
    expect([callsOf('resolve').length, callsOf('blob').length]).toEqual([2, 1 + Math.ceil(file.length / 4000)]);
  });

  test('takes only what the patterns leave, which is all that must fit', async () => {
    const options = { include: ['*.json', '*.pth'], exclude: ['original/**'], capacityBytes: 4096 };
    expect(Object.keys((await loadFrom(FILES, options)).held)).toEqual(['config.json']);
  });

  test('downloads only what an earlier version lacks', async () => {
    const index = path.join(parent, 'index');
    const { into: folder } = await loadFrom(FILES, { index });
    hub.calls.length = 0;
    const next = { ...FILES, 'config.json': '{"layers": 3}' };
    const { held, events } = await loadFrom(next, { earlier: [{ folder, index }] });
    expect(held).toEqual(next);
    expect(events.at(-1).checksummedBytes).toBe(next['config.json'].length);
    expect(callsOf('blob').map(({ headers }) => headers.range)).toEqual(['bytes=0-0']);
  });

  test('that is only planned stores nothing', async () => {
    expect(await loadFrom(FILES, { planOnly: true })).toEqual({
      into: expect.any(String),
      held: {},
      events: [expect.objectContaining({ event: 'planned' })],
    });
  });
});

describe('a load outlasts', () => {
  test('answers that are all cut short, and goes on where each ended', async () => {
    always('blob', { cutAfter: 700 });
    expect((await loadFrom(FILES)).held).toEqual(FILES);
    expect(callsOf('blob').map(({ headers }) => headers.range)).toContain('bytes=3500-3999');
  });

  test.each([
    ['a stall', 1, 'blob', { stallAfter: 10 }],
    ['a file that is spoilt once', 1, 'resolve', { body: '{"layers": 9}' }],
    ['a server that ignores the range of a small file', 2, 'resolve', { ignoresRange: true, cutAfter: 5 }],
    ['errors of the API', 2, 'tree', { status: 503 }],
    ['errors of the CDN', 2, 'blob', { status: 500 }],
  ])('%s', async (_, times, kind, fault) => {
    const files = kind === 'resolve' ? { file: FILES['config.json'] } : FILES;
    atFirst(times, kind, fault);
    expect((await loadFrom(files, { limits: 'stallAfter' in fault && { silenceMs: 500 } })).held).toEqual(files);
  });

  test('an address that expires', async () => {
    hub.onCall = () => {
      if (callsOf('blob').length === 3) hub.signature = 2;
      return undefined;
    };
    const file = numbers(4000);
    expect((await loadFrom({ file })).held).toEqual({ file });
    expect(callsOf('resolve').length).toBeGreaterThan(2);
  });

  test.each(['tree', 'resolve', 'blob'])(
    'more 429s from %s than it has tries, and says that it waits',
    async (kind) => {
      atFirst(6, kind, { status: 429, headers: { ratelimit: '"api";r=0;t=0' } });
      const { held, events } = await loadFrom({ file: numbers(500) });
      expect(held).toEqual({ file: numbers(500) });
      expect(events.filter(({ event }) => event === 'waiting')).toHaveLength(6);
    },
  );
});

describe('a load fails, and says why, for', () => {
  test.each([
    [{ '../outside': 'x' }, /"\.\.\/outside" .* leads out of the pool/],
    [{ '/etc/passwd': 'x' }, /an empty, "\." or "\.\." segment/],
    [{ 'a/../b': 'x' }, /an empty, "\." or "\.\." segment/],
    [{ 'a\0b': 'x' }, /a NUL character/],
    [{ ['n'.repeat(256)]: 'x' }, /256 bytes/],
    [{ a: 'x', 'a/b': 'y' }, /"a\/b" .* lies below a file/],
    [{}, /has no files/],
    [{ large: Buffer.alloc(2 ** 20 - 1), small: 'x' }, /needs 2 MiB and the pool holds 1 MiB/],
  ])('bad files (%#), before it reads any', async (files, cause) => {
    await expect(loadFrom(files)).rejects.toThrow(cause);
    expect(callsOf('resolve')).toEqual([]);
  });

  test.each([
    [{ include: ['*.gguf'] }, /leave none of the 4 files/],
    [{ access: 'private' }, /401.*give the source a token if it is private/],
    [{ access: 'private', token: 'hf_other' }, /401.*that the token may read it/],
    [{ access: 'gated', planOnly: true }, /gated.*give the source a token/],
    [{ source: `hf://org/model@${'0'.repeat(40)}` }, /no such commit/],
    [{ source: 'hf://org/model@main' }, /"main" is not a commit/],
  ])('%j', (options, cause) => expect(loadFrom(FILES, options)).rejects.toThrow(cause));

  const listing = (...entries) => ({ status: 200, body: JSON.stringify(entries) });
  const entry = { type: 'file', path: 'small', size: 4, oid: 'a'.repeat(40) };
  test.each([
    ['a wrong SHA-256', 'blob', { body: 'y'.repeat(5000) }, /"large" arrived with the SHA-256 \w{64}.*2 times/],
    ['a wrong git id', 'resolve', { body: 'TEXT' }, /"small" arrived with the git id \w{40}/],
    ['a file that has changed', 'blob', { body: 'x'.repeat(5001) }, /has 5001 bytes, and the commit says 5000/],
    ['a file that is truncated', 'resolve', { body: 'te' }, /has 2 bytes, and the commit says 4/],
    ['answers with no bytes', 'blob', { cutAfter: 0 }, /after 3 tries/],
    ['a server with no ranges', 'blob', { ignoresRange: true }, /does not send the range/],
    ['a CDN that refuses', 'blob', { status: 403 }, /localhost:\d+ answered 403$/],
    ['redirects in a circle', 'tree', { status: 307, headers: { location: '?again' } }, /more than 10 times/],
    ['a redirect to a file', 'tree', { status: 302, headers: { location: 'file:///listing' } }, /without TLS/],
    ['pages in a circle', 'tree', { ...listing(), headers: { link: '<?again>; rel="next"' } }, /has no end/],
    ['a page of HTML', 'tree', { status: 200, body: '<html>' }, /not a list of files/],
    ['a file with no size', 'tree', listing({ ...entry, size: -1 }), /without a path or a size/],
    ['a file with no digest', 'tree', listing({ ...entry, oid: '***' }), /no digest for "small"/],
    ['a file that is listed twice', 'tree', listing(entry, entry), /listed twice/],
  ])('%s', async (_, kind, fault, cause) => {
    always(kind, fault);
    await expect(loadFrom({ small: 'text', large: 'x'.repeat(5000) })).rejects.toThrow(cause);
  });

  test('stalls', async () => {
    always('blob', { stallAfter: 0 });
    await expect(loadFrom(FILES, { limits: { silenceMs: 200, attempts: 2 } })).rejects.toThrow(/nothing for 0.2 s/);
  });

  test.each([{ ratelimit: '"resolvers";r=0;t=1' }, { 'retry-after': '1' }])(
    'a limit that lasts, %j',
    async (headers) => {
      always('resolve', { status: 429, headers });
      await expect(loadFrom(FILES, { limits: { rateLimitMs: 1000 } })).rejects.toThrow(/rate limit has held.*S3/);
      expect(callsOf('resolve')).toHaveLength(2);
    },
  );
});

describe('the token', () => {
  const tokensAt = (at: string) => [
    ...new Set(hub.calls.filter((call) => call.at === at).map(({ headers }) => headers.authorization)),
  ];

  test('goes to the Hub, and follows neither a redirect nor a link to another host', async () => {
    hub.onCall = ({ kind, at, url }) =>
      kind === 'tree' && !url.includes('cursor') && at === 'hub'
        ? { headers: { link: `<${hub.cdnUrl}${url}&cursor=3>; rel="next"` } }
        : undefined;
    expect((await loadFrom(FILES, { access: 'gated', token: hub.token })).held).toEqual(FILES);
    expect(callsOf('tree').map(({ at }) => at)).toContain('cdn');
    expect([tokensAt('hub'), tokensAt('cdn')]).toEqual([[`Bearer ${hub.token}`], [undefined]]);
  });

  test('is not in an error that repeats it', async () => {
    always('tree', { status: 401, headers: { 'x-error-message': `${'x'.repeat(285)} ${hub.token}` } });
    await expect(loadFrom(FILES, { token: hub.token })).rejects.toThrow(/x \[secret\]\)/);
  });
});
