import { stepsOf } from '../../e2e/guides/page';
import { PATIENCE, Reader } from '../../e2e/guides/reader';

/* Each test goes on from the one before. */

jest.setTimeout(PATIENCE);

const reader = new Reader(stepsOf('getting-started.md'));
const reserved = async () =>
  (await reader.ask('status')).instances.map(({ instanceId, node }) => ({
    instanceId,
    held: Object.fromEntries(node.reservations.map(({ name, held }) => [name, held.memoryMiB])),
  }));

let before;

test('the job runs, and the reservation is held on both instances', async () => {
  await reader.follow('reserve cache');
  before = await reserved();
  expect(before.map(({ held }) => held)).toEqual(Array(2).fill({ monitoring: 1024, cache: 4096 }));
});

test('the deploy reaches the same instances', async () => {
  await reader.follow('ecs-hpc status');
  expect(await reserved()).toEqual(before.map(({ instanceId }) => ({ instanceId, held: { monitoring: 3072 } })));
});

test('the commands for AWS end with the stack deleted', async () => {
  await reader.follow();
  expect(reader.sandboxOutput).toMatch(/^DELETE_COMPLETE +AWS::CloudFormation::Stack +HpcStack$/m);
  const { name, version } = require('../../../package.json');
  expect(reader.notRun).toEqual([
    `(cd ${name} && npm ci && npm pack --pack-destination ..)`,
    'mkdir hpc && cd hpc',
    'npx aws-cdk init app --language typescript',
    `npm install ../${name}-${version}.tgz`,
    'npx cdk bootstrap',
  ]);
});
