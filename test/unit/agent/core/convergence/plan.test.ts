import { deployedAttributes, staleAttributes } from '../../../../../agent/core/convergence/attributes';
import { follow, nextApplied } from '../../../../../agent/core/convergence/plan';
import { MODULES } from '../../../../../agent/modules';
import { specWith } from '../../spec';

const LAUNCH = { image: 'ami-old', instanceTypes: ['g6e.xlarge'], userData: 'u1', settings: 's1' };
const MACHINE = { image: 'ami-old', instanceType: 'g6e.xlarge' };
const GPU = { counts: { 'g6e.xlarge': 1 }, onFault: 'retire' };
const stack = (launch = {}) => ({ revision: JSON.stringify(launch), launch: { ...LAUNCH, ...launch } });
const room = (name, memory) => ({ name, memory, cpu: 0 });

/** What a node launched with the first of these makes of the others, in turn. */
function followed([first, ...deploys], machine = MACHINE, ownAttributes = undefined) {
  const launched = specWith({ stack: stack(), ...first });
  let applied;
  let now = follow(launched, applied, MODULES);
  for (const changes of deploys) {
    applied = nextApplied(now, applied, specWith({ stack: stack(), ...changes }), machine, ownAttributes);
    now = follow(launched, applied, MODULES);
  }
  return { ...now, codes: now.fixedLacks.map(({ code }) => code) };
}

test.each([
  [{ stack: stack({ image: 'ami-new' }) }, ['image']],
  [{ stack: stack({ instanceTypes: ['p5.48xlarge'] }) }, ['instance-type']],
  [{ stack: stack({ instanceTypes: ['p5.48xlarge', 'g6e.xlarge'] }) }, []],
  [{ stack: stack({ userData: 'u2', settings: 's2' }) }, ['user-data', 'launch-settings']],
  [{ stack: stack({ image: undefined }) }, []],
  [{ hardware: { hyperthreadsOff: true } }, ['hardware']],
  [{ gpu: GPU }, ['gpu']],
  [{ drainTimeoutMs: 1, enforceReservations: true, reservations: [room('cache', 1024)] }, []],
])('a deploy of %j leaves a node outdated for %j, and its rollback does not', (changes, codes) => {
  expect(followed([{}, changes]).codes).toEqual(codes);
  expect(followed([{}, changes, {}]).codes).toEqual([]);
});

test('a node from before launch settings were recorded is judged by its machine, and from its first deploy on', () => {
  const legacy = { stack: undefined };
  expect(followed([legacy, {}]).codes).toEqual([]);
  expect(followed([legacy, { stack: stack({ image: 'ami-new' }) }]).codes).toEqual(['image']);
  expect(followed([legacy, {}, { stack: stack({ userData: 'u2' }) }]).codes).toEqual(['user-data']);
});

test('huge pages stay reserved for as long as the node has them', () => {
  const launched = { hardware: { hugePagesMiB: 4096 }, reservations: [room('huge-pages', 4096)] };
  const { spec } = followed([launched, { reservations: [room('cache', 4096)] }]);
  expect(spec).toMatchObject({ ...launched, reservations: [room('cache', 4096), room('huge-pages', 4096)] });
});

test('a node takes GPU settings, but never expects GPUs that it was not launched with', () => {
  const { spec } = followed([
    { gpu: GPU },
    { gpu: { counts: { 'p5.48xlarge': 8 }, otherCount: 8, onFault: 'report' } },
  ]);
  expect(spec.gpu).toEqual({ counts: { 'g6e.xlarge': 1, 'p5.48xlarge': 8 }, onFault: 'report' });
  expect(followed([{}, { gpu: GPU }]).spec.gpu).toBeUndefined();
});

test('pinning and the partition attribute go on after deploys have added and removed them', () => {
  const added = { cpu: { classes: [{ name: 'fast' }] }, partition: { kind: 'dedicated', name: 'team' } };
  const { spec, codes } = followed([{}, added, {}, { drainTimeoutMs: 1 }]);
  expect([spec.cpu, spec.partition, codes]).toEqual([{ classes: [] }, { kind: 'lendable' }, []]);
});

test('a spec whose attributes would not fit beside those of the launch is held back whole', () => {
  const machine = { ...MACHINE, attributes: [...'abcdef'] };
  const { spec, codes } = followed([{}, { partition: { kind: 'lendable' } }], machine);
  expect([spec.partition, codes]).toEqual([undefined, ['attributes']]);
});

test('a node that the stack itself launched is not outdated for an image or a type that the stack does not name', () => {
  const machine = { image: 'ami-override', instanceType: 'c7i.large' };
  expect(followed([{}, { drainTimeoutMs: 1 }], machine).codes).toEqual([]);
});

describe("the user's attributes", () => {
  const launched = { team: 'ml', tier: 'gold', zone: 'a' };
  const OPTIONAL = { 'hpc.leaving': 'no', 'hpc.stack': 'current' };
  const changes = (node) => {
    const put = deployedAttributes(node);
    return { put, deleted: staleAttributes(node, { ...put, ...OPTIONAL }).sort() };
  };

  test.each([
    ['in its spec', { attributes: launched }],
    ['only in its ECS settings', { stack: undefined }],
  ])('that a node has %s are changed, and those that no deploy changed are left alone', (_, first) => {
    const deploy = { attributes: { team: 'research', zone: 'a', rack: '7' } };
    expect(changes(followed([first, deploy], MACHINE, launched))).toEqual({
      put: { team: 'research', rack: '7' },
      deleted: ['tier'],
    });
    expect(changes(followed([first, deploy, { attributes: launched }], MACHINE, launched))).toEqual({
      put: { team: 'ml', tier: 'gold' },
      deleted: ['rack'],
    });
  });

  test('that are removed make room for a feature', () => {
    const attributes = Object.fromEntries([...'abcdef'].map((name) => [name, 'x']));
    const machine = { ...MACHINE, attributes: Object.keys(attributes) };
    const { f, ...fewer } = attributes;
    expect(followed([{ attributes }, { attributes: fewer, partition: { kind: 'lendable' } }], machine).codes).toEqual(
      [],
    );
  });

  test('stay as they were while a spec is held back', () => {
    const machine = { ...MACHINE, attributes: [...'abcde', 'team'] };
    const node = followed([{ stack: undefined }, { attributes: { team: 'b', more: 'c' } }], machine, { team: 'a' });
    expect([node.codes, changes(node).put]).toEqual([['attributes'], { team: 'a' }]);
  });
});
