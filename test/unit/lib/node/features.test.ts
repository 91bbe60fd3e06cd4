import * as iam from 'aws-cdk-lib/aws-iam';
import { Size } from 'aws-cdk-lib/core';
import { SystemCpus } from '../../../../lib';
import { ALL_VERBS } from '../../../../lib/model/catalog';
import { CORE_VERBS, RELEASE, STATUS } from '../../../../lib/model/verbs/core';
import type { FeatureContext, NodeFeature } from '../../../../lib/node/feature';
import { createFeatures } from '../../../../lib/node/features';
import { only, resources, specOf, withCapacity } from '../fixtures';

jest.mock('../../../../lib/node/features', () => ({ createFeatures: jest.fn() }));
const actual = jest.requireActual('../../../../lib/node/features');
beforeEach(() => jest.mocked(createFeatures).mockImplementation(actual.createFeatures));

test('the spec keeps the order that deployed user data has', () => {
  const { stack, capacity } = withCapacity({
    reservations: { own: { cpu: 128 } },
    systemCpus: SystemCpus.count(2),
    hugePages: Size.gibibytes(1),
    lendToPartitions: true,
  });
  capacity.addPool('genome', { size: Size.gibibytes(1) });
  const spec = specOf(stack);
  expect(Object.keys(spec).slice(-5)).toEqual(['pools', 'gpu', 'partition', 'hardware', 'cpu']);
  expect(spec.reservations.map(({ name }) => name)).toEqual(['own', 'system-cpus', 'huge-pages', 'pool:genome']);
});

test('a feature that is only in the list gets its spec, reservation, documents and grants, even late', () => {
  let isOn = false;
  let context: FeatureContext;
  const cache = {
    spec: () => ({ cache: { isOn } }),
    reservations: () => (isOn ? [{ name: 'cache:main', memory: 64, cpu: 256 }] : []),
    verbs: [
      { ...STATUS, name: 'cache-show', enabledBy: 'cache' },
      { ...RELEASE, name: 'cache-drop', enabledBy: 'cache' },
    ],
    hasDocuments: () => isOn,
  };
  jest.mocked(createFeatures).mockImplementation((given) => {
    context = given;
    return { ...actual.createFeatures(given), cache };
  });
  const { stack, capacity } = withCapacity();
  capacity.grantReadStatus(new iam.User(stack, 'Reader'));
  capacity.grantOperate(new iam.User(stack, 'Operator'));
  expect(capacity.node.findAll().filter(({ node }) => node.id.startsWith('Cache'))).toEqual([]);

  isOn = true;
  context.changed();

  const verbsIn = (value: unknown) => [...new Set(JSON.stringify(value).match(/cache-(show|drop)/g))].sort();
  const policyOf = (user: string) => resources(stack, 'AWS::IAM::Policy').find(({ id }) => id.startsWith(user));
  expect(specOf(stack)).toMatchObject({ cache: { isOn: true }, reservations: cache.reservations() });
  expect(resources(stack, 'AWS::ECS::Service')).toHaveLength(2);
  expect(verbsIn(resources(stack, 'AWS::SSM::Document'))).toEqual(['cache-drop', 'cache-show']);
  expect(verbsIn(only(stack, 'AWS::SSM::Parameter'))).toEqual(['cache-drop', 'cache-show']);
  expect(verbsIn(policyOf('Operator'))).toEqual(['cache-drop', 'cache-show']);
  expect(verbsIn(policyOf('Reader'))).toEqual(['cache-show']);
});

test("the features' verbs are those of the model's list", () => {
  withCapacity();
  const features = Object.values<NodeFeature>(jest.mocked(createFeatures).mock.results.at(-1).value);
  expect(new Set([...CORE_VERBS, ...features.flatMap(({ verbs = [] }) => verbs)])).toEqual(new Set(ALL_VERBS));
});
