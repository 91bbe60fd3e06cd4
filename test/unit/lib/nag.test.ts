import * as iam from 'aws-cdk-lib/aws-iam';
import * as logs from 'aws-cdk-lib/aws-logs';
import * as s3 from 'aws-cdk-lib/aws-s3';
import { Size, Stack } from 'aws-cdk-lib/core';
import { AwsSolutionsChecks } from 'cdk-nag';
import { PoolSource } from '../../../lib';
import { addAgent, addCapacity, clusterStack, ownGroup, types, withCapacity } from './fixtures';

const reservations = { os: { memory: Size.gibibytes(2), cpu: 512 } };
const THE_TESTS_OWN = /^Test\/(Vpc|Cluster\/Resource|Own)/;

function findings(app) {
  // Aspects add their resources during synthesis.
  app.synth();
  return new AwsSolutionsChecks()
    .validateScope(app)
    .violations.flatMap(({ ruleName, violatingResources }) =>
      violatingResources.filter(({ constructPath }) => !THE_TESTS_OWN.test(constructPath)).map(() => ruleName),
    );
}

test.each([
  ['one type', { reservations }, {}],
  [
    'several types, unprotected',
    { instanceTypes: types('g6.xlarge', 'g5.xlarge'), enableManagedTerminationProtection: false },
    {},
  ],
  ['a fixed Region', { reservations }, { env: { region: 'eu-west-1' } }],
  ['an imported log group', ({ stack }) => ({ logGroup: logs.LogGroup.fromLogGroupName(stack, 'Logs', 'mine') }), {}],
])('cdk-nag finds nothing in a capacity with %s', (_, props, options) => {
  expect(findings(withCapacity(props, options).app)).toEqual([]);
});

test('cdk-nag finds nothing across stacks, in grants, or in an agent on your own group', () => {
  const base = clusterStack();
  const agent = addAgent(base, ownGroup(base), { reservations });
  const capacity = addCapacity(new Stack(base.app, 'Nodes'), base.cluster, { reservations });
  const people = new Stack(base.app, 'People');
  capacity.grantOperate(new iam.Role(people, 'Operator', { assumedBy: new iam.AccountRootPrincipal() }));
  agent.grantReadStatus(new iam.Role(people, 'Reader', { assumedBy: new iam.AccountRootPrincipal() }));
  expect(findings(base.app)).toEqual([]);
});

test('cdk-nag still finds the wildcards that a user adds to the instance role', () => {
  const { app, capacity } = withCapacity();
  capacity.role.addToPrincipalPolicy(
    new iam.PolicyStatement({ actions: ['s3:*'], resources: ['arn:aws:s3:::data/*'] }),
  );
  expect(findings(app)).toEqual([
    'AwsSolutions-IAM5[Action::s3:*]',
    'AwsSolutions-IAM5[Resource::arn:aws:s3:::data/*]',
  ]);
});

test.each(['Test', 'Data'])('cdk-nag finds nothing in the grants on a pool whose bucket is in the stack %s', (name) => {
  const { app, capacity } = withCapacity();
  const bucket = new s3.Bucket(app.node.tryFindChild(name) ?? new Stack(app, name), 'OwnBucket');
  capacity.addPool('llm', { size: Size.gibibytes(1), source: PoolSource.fromBucket(bucket, 'v1/') });
  expect(findings(app).filter((rule) => rule.includes('IAM'))).toEqual([]);
});
