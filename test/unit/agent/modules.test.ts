import * as path from 'node:path';
import { buildSync } from 'esbuild';
import { MODULES } from '../../../agent/modules';
import { ALL_VERBS } from '../../../lib/model/catalog';
import { APPLY, UPGRADE } from '../../../lib/model/verbs/core';
import { SimulatedNode } from './simulated-node';

test("the command's bundle has neither zod nor the AWS SDK, which every Run Command would have to parse", () => {
  const { metafile } = buildSync({
    absWorkingDir: path.join(__dirname, '../../..'),
    entryPoints: ['agent/main.ts'],
    external: ['./daemon.js'],
    bundle: true,
    platform: 'node',
    mainFields: ['module', 'main'],
    write: false,
    metafile: true,
  });
  const files = Object.values(metafile.outputs).flatMap(({ inputs }) => Object.keys(inputs));
  const packages = new Set(files.flatMap((file) => /.*node_modules\/([^/]+)/.exec(file)?.[1] ?? []));
  expect([...packages]).toEqual(['commander']);
});

test.each(ALL_VERBS.filter((verb) => verb !== UPGRADE && verb !== APPLY))(
  'the daemon has a handler for $name',
  async ({ name }) => {
    const [verb, action] = name.split('-');
    const submission = await new SimulatedNode().send({
      verb,
      action,
      name: 'cache',
      memory: 64,
      cpu: 0,
      dryRun: true,
    });
    expect(submission.isFinal).toBe(true);
  },
);

test.each([
  [{ verb: 'disk', action: 'claim' }, 'verb'],
  [{ verb: 'pool-delete', name: 'cache' }, 'verb'],
  [{ verb: 'pool', action: 'shrink', name: 'cache' }, 'action'],
  [{ verb: 'pool', name: 'cache' }, 'action'],
  [{ verb: 'partition', action: 'assign', name: 'nightly', forMs: 0 }, 'forMs'],
])('the daemon refuses %j for its %s', (sent, field) => {
  expect(() => new SimulatedNode().router.validate(sent)).toThrow(`the request has a bad "${field}"`);
});

test('no two modules have one name, since it says whose a claim is', () => {
  expect(new Set(MODULES.map(({ name }) => name)).size).toBe(MODULES.length);
});
