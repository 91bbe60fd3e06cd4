import { spawnSync } from 'node:child_process';
import { SSM } from '@aws-sdk/client-ssm';
import { NODE_PATHS } from '../../lib/model/layout';
import { eventually } from '../support/eventually';
import { Deployment, expectRemaining, GIB } from './bed';
import { start } from './cli';

/* One capacity's life, in order: with no instances, with a first one, and with a later one. */

class LivePoolsDeployment extends Deployment {
  override synthesize(): string {
    return super.synthesize({ livePools: {} });
  }
}

const bed = new LivePoolsDeployment();
const hasAws = spawnSync('sh', ['-c', 'command -v aws']).status === 0;
const persist = (args: string, role = 'Operator') => bed.json(`${args} --capacity gpu --persist`, role);
const settingOf = (node) => Number(/^ECS_RESERVED_MEMORY=(\d+)$/m.exec(node.read(NODE_PATHS.ecsConfig))[1]);
const writesSince = (from: number) => bed.callsSince(from, /^ssm:PutParameter$/);
let first;

test('with no instances, two operators at once both store their change, and bad ones store nothing', async () => {
  const [cache, pool, standing, reader, single] = await Promise.all([
    persist('reserve cache --memory 25GiB'),
    persist('pool create scratch --size 1GiB'),
    persist('reserve monitoring --memory 1GiB'),
    persist('release cache', 'Reader'),
    persist('release cache --instance i-0123456789abcdef0'),
  ]);
  expect(cache).toMatchObject({
    exit: 0,
    persisted: { name: 'cache', wanted: { memoryMiB: 25 * GIB } },
    instances: [],
  });
  expect(pool).toMatchObject({ exit: 0, message: expect.stringContaining('pool "scratch" is persisted as 1 GiB') });
  expect(standing).toMatchObject({ exit: 1, code: 'not-persisted', message: expect.stringContaining('in the stack') });
  expect(reader).toMatchObject({ exit: 1, code: 'access-denied' });
  expect(single).toMatchObject({ exit: 2, message: expect.stringContaining('leave --instance out') });
});

test('a later node holds them before it registers, and gives ECS the same size at every boot', async () => {
  first = await bed.launch();
  expect(settingOf(first)).toBe((2 + 25 + 1) * GIB);
  const free = first.remaining().memory;
  await eventually(() => expect(first.attributes()['hpc.pools']).toBe(':scratch:'));
  expect(bed.callsSince(0, /^ecs:StartTask$/)).toEqual([]);

  expect(await persist('reserve cache --memory 30GiB')).toMatchObject({ exit: 0, instances: [{ outcome: 'done' }] });
  await expectRemaining(first, free - 5 * GIB);
  await first.reboot();
  expect(settingOf(first)).toBe((2 + 25 + 1) * GIB);
});

test('what no running node could hold is not stored', async () => {
  const from = bed.sandbox.calls.length;
  expect(await persist('reserve typo --memory 25TiB')).toMatchObject({
    code: 'not-persisted',
    message: expect.stringContaining('more than this node could ever give'),
  });
  expect(writesSince(from)).toEqual([]);
});

(hasAws ? test : test.skip)('the stock aws CLI persists a change with a document alone', async () => {
  const ssm = new SSM(bed.sandbox.clientConfig());
  const { Parameter } = await ssm.getParameter({ Name: `/ecs-hpc/${bed.sandbox.cluster}/capacities/gpu` });
  ssm.destroy();
  const from = bed.sandbox.calls.length;
  const args = `ssm send-command --document-name ${JSON.parse(Parameter.Value).documents['pool-resize']} --targets Key=tag:hpc.capacity,Values=gpu`;
  const parameters = ['--parameters', 'Name=scratch,Size=2GiB,Persist=true'];
  expect(await start('aws', [...args.split(' '), ...parameters], bed.sandbox.env('Operator')).ended).toMatchObject({
    code: 0,
  });
  await eventually(() => expect(first.attributes()['hpc.reserved-memory']).toBe(String((2 + 30 + 2) * GIB)));
  expect(writesSince(from)).toHaveLength(1);

  const later = await bed.launch();
  expect(settingOf(later)).toBe((2 + 30 + 2) * GIB);
});

test('status shows what is persisted, and which reservations are', async () => {
  const [json, { stdout }] = await Promise.all([bed.json('status --capacity gpu', 'Reader'), bed.text('status')]);
  expect(json.capacities[0].persisted.changes).toContainEqual(
    expect.objectContaining({ kind: 'reservation', name: 'cache', description: '30 GiB' }),
  );
  expect(json.instances[0].node.reservations).toContainEqual(
    expect.objectContaining({ name: 'cache', persisted: true }),
  );
  expect(stdout).toMatch(/gpu +reservation cache +30 GiB/);
});
