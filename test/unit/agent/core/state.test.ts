import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { openStore } from '../../../../agent/core/state/file';
import { readLaunchedSpec } from '../../../../agent/core/state/spec';
import { MODULES } from '../../../../agent/modules';
import { Host } from '../../../../agent/platform/host';

// Files as version 1 wrote them. Never edit these: every later release must open them whole.
const released = (name: string) => fs.readFileSync(path.join(__dirname, '../../../compat/formats', name), 'utf8');

let root: string;
let file: string;
beforeEach(() => {
  root = fs.mkdtempSync(path.join(os.tmpdir(), 'state-'));
  file = path.join(root, 'state.json');
});
afterEach(() => fs.rmSync(root, { recursive: true }));

test('opens state of version 1 whole, and writes it back so', () => {
  fs.writeFileSync(file, released('state-1.json'));
  const store = openStore(file, MODULES, 0);
  store.commit({ ...store.state });
  expect(openStore(file, MODULES, 0).state).toEqual(JSON.parse(released('state-1.json')));
  expect(fs.statSync(file).mode & 0o777).toBe(0o600);
});

test('opens a spec of version 1 whole, and refuses a later one', () => {
  const specFile = path.join(root, 'etc/ecs-hpc/spec.json');
  fs.mkdirSync(path.dirname(specFile), { recursive: true });
  fs.writeFileSync(specFile, released('spec-1.json'));
  expect(readLaunchedSpec(new Host(root), MODULES)).toEqual(JSON.parse(released('spec-1.json')));
  fs.writeFileSync(specFile, '{"version":2}');
  expect(() => readLaunchedSpec(new Host(root), MODULES)).toThrow(/format version 2/);
});

test.each(['', '{"version":1,"inte', 'null', '{"version":1,"intents":7}'])(
  'keeps and reports the damaged file %j',
  (text) => {
    fs.writeFileSync(file, text);
    openStore(file, MODULES, 42);
    expect(fs.readFileSync(`${file}.damaged-42`, 'utf8')).toBe(text);
    expect(openStore(file, MODULES, 50).state).toMatchObject({
      forgottenUpTo: 42,
      damage: { message: expect.stringContaining('damaged-42') },
    });
  },
);

test('refuses state from a later release, and leaves it untouched', () => {
  fs.writeFileSync(file, '{"version":2,"anything":[]}');
  expect(() => openStore(file, MODULES, 0)).toThrow(/format version 2 and this agent reads up to 1/);
  expect(fs.readdirSync(root)).toEqual(['state.json']);
  expect(fs.readFileSync(file, 'utf8')).toBe('{"version":2,"anything":[]}');
});

test("keeps a later release's fields and values through a rewrite", () => {
  const later = JSON.parse(released('state-1.json'));
  later.fleet = { generation: 7 };
  Object.assign(later.intents[0], { owner: 'team', ended: 'preempted' });
  Object.assign(later.slices[0], { resource: 'disk', stop: 'queued', device: { path: '/dev/x' } });
  later.retirement.budget = 3;
  fs.writeFileSync(file, JSON.stringify(later));
  const store = openStore(file, MODULES, 0);
  store.commit({ ...store.state });
  expect(JSON.parse(fs.readFileSync(file, 'utf8'))).toEqual(later);
});
