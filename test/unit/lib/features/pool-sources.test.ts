import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as ecs from 'aws-cdk-lib/aws-ecs';
import * as kms from 'aws-cdk-lib/aws-kms';
import * as s3 from 'aws-cdk-lib/aws-s3';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { Lazy, Size, Stack } from 'aws-cdk-lib/core';
import { PoolSecret, PoolSource } from '../../../../lib';
import { PERSISTED_POOL } from '../../../../lib/model/features/pools/persisted';
import { contentOf, refreshedContent } from '../../../../lib/model/features/pools/source-parameters';
import { POOL_CREATE, POOL_REFRESH } from '../../../../lib/model/features/pools/verbs';
import { documentParameters, parseDocumentFlags, parseRequest } from '../../../../lib/model/verbs/requests';
import { addCapacity, clusterStack, resources, specOf, warningsOf, withCapacity } from '../fixtures';

const revision = 'a'.repeat(40);
const arn = 'arn:aws:secretsmanager:eu-west-1:111122223333:secret:hub-a1B2c3';
const KEY_ARN = 'arn:aws:kms:eu-west-1:111122223333:key/secrets';
const size = Size.gibibytes(1);

const statementsOf = (stack, type: string, name: string) =>
  resources(stack, `AWS::IAM::${type}`).find(({ id }) => id.includes(name))?.PolicyDocument.Statement ?? [];

test('each source reaches the spec, and its grants last through a deploy', () => {
  const { stack, capacity } = withCapacity();
  const bucket = (name: string) => s3.Bucket.fromBucketName(stack, name, name);
  const encryptionKey = kms.Key.fromKeyArn(stack, 'Key', KEY_ARN);
  const token = Secret.fromSecretAttributes(stack, 'Token', { secretCompleteArn: arn, encryptionKey });
  const secrets = { KEY: PoolSecret.fromSecretsManager(Secret.fromSecretNameV2(stack, 'Login', 'login'), 'password') };
  const files = PoolSource.fromHuggingFace('datasets/org/name', {
    revision,
    token,
    endpoint: 'https://mirror.example.com/hub/',
    exclude: ['*.pth'],
  });
  const sources = {
    open: PoolSource.fromBucket(bucket('open'), '', { anonymous: true, include: ['*.fa'] }),
    paid: PoolSource.fromBucket(bucket('paid'), 'one', { requesterPays: true }),
    built: PoolSource.fromRegistry('example/loader', { files, secrets }),
  };
  for (const [name, source] of Object.entries(sources)) capacity.addPool(name, { size, source });

  const { open, paid, built } = specOf(stack).pools.standing;
  expect(open.source).toEqual({ s3: 's3://open/', anonymous: true, include: ['*.fa'] });
  expect(paid.source).toEqual({ s3: 's3://paid/one', requesterPays: true });
  expect(built.source).toEqual({
    s3: `hf://datasets/org/name@${revision}`,
    hub: { endpoint: 'https://mirror.example.com/hub', token: { arn } },
    exclude: ['*.pth'],
    loader: {
      image: 'example/loader',
      secrets: { KEY: { arn: expect.stringMatching(/:secret:login$/), field: 'password' } },
    },
  });
  for (const statements of [
    statementsOf(stack, 'Policy', 'PoolsPolicy'),
    statementsOf(stack, 'ManagedPolicy', 'Lasting'),
  ]) {
    const allowed = statements.flatMap(({ Action, Resource }) => [Resource].flat().map((each) => `${Action} ${each}`));
    expect(allowed).toEqual(
      expect.arrayContaining([
        `secretsmanager:GetSecretValue ${arn}`,
        expect.stringMatching(/^secretsmanager:GetSecretValue .*:secret:login-\?{6}$/),
        `kms:Decrypt ${KEY_ARN}`,
        's3:GetObject arn:aws:s3:::paid/one',
      ]),
    );
    expect(allowed.join()).not.toContain(':::open');
  }
});

test('a secret of another Region, whose ARN lacks its suffix, is granted with one', () => {
  const account = '111122223333';
  const { stack, capacity } = withCapacity({}, { env: { account, region: 'us-east-1' } });
  const home = new Stack(stack.node.root, 'Home', { env: { account, region: 'eu-west-1' } });
  const token = new Secret(home, 'Token', { secretName: 'hub' });
  capacity.addPool('llm', { size, source: PoolSource.fromHuggingFace('org/model', { revision, token }) });
  expect(specOf(stack).pools.standing.llm.source.hub.token.arn).toMatch(/:eu-west-1:.*:secret:hub$/);
  expect(JSON.stringify(statementsOf(stack, 'Policy', 'PoolsPolicy'))).toContain(':secret:hub-??????');
});

test.each([
  [ec2.SubnetType.PRIVATE_ISOLATED, ['pool "llm"', 'livePools.sources']],
  [ec2.SubnetType.PRIVATE_WITH_EGRESS, []],
])('in %s subnets, the Hub is out of reach for %j, and a mirror never', (subnetType, subjects) => {
  const hub = (endpoint?: string) => PoolSource.fromHuggingFace('org/model', { revision, endpoint });
  const { stack } = clusterStack();
  const vpc = new ec2.Vpc(stack, 'Own', {
    subnetConfiguration: [ec2.SubnetType.PUBLIC, subnetType].map((type) => ({ name: type, subnetType: type })),
  });
  const capacity = addCapacity(stack, new ecs.Cluster(stack, 'OwnCluster', { vpc }), {
    vpcSubnets: { subnetType },
    livePools: { sources: [hub()] },
  });
  capacity.addPool('llm', { size, source: hub() });
  capacity.addPool('mirrored', { size, source: hub('https://mirror.example.com') });
  const warned = warningsOf(stack).flatMap((text) => /^(.*) loads from the Hugging Face Hub/.exec(text)?.[1] ?? []);
  expect(warned).toEqual(subjects);
});

describe('a source is refused', () => {
  const stack = new Stack();
  const bucket = s3.Bucket.fromBucketName(stack, 'Data', 'data');
  const secret = PoolSecret.fromSecretsManager(Secret.fromSecretCompleteArn(stack, 'Secret', arn));
  const hub = (options, name = 'org/model') => PoolSource.fromHuggingFace(name, { revision, ...options });
  const loader = (options) => PoolSource.fromRegistry('example/loader', options);

  test.each([
    [/no anonymous requests/, () => PoolSource.fromBucket(bucket, '', { anonymous: true, requesterPays: true })],
    [/exclude has .* braces/, () => PoolSource.fromBucket(bucket, '', { exclude: ['*.{a,b}'] })],
    [/include/, () => hub({ include: ['a', Lazy.string({ produce: () => 'b' })] })],
    [/"main" is not a commit/, () => hub({ revision: 'main' })],
    [/is not a commit/, () => hub({ revision: revision.slice(0, 7) })],
    [/like org\/model/, () => hub({}, 'https://hub.example.com/org/model')],
    [/like org\/model/, () => hub({}, 'org/..')],
    [/https URL/, () => hub({ endpoint: 'http://mirror.example.com' })],
    [/^endpoint must be [^@]*$/, () => hub({ endpoint: 'https://me:hunter2@mirror.example.com' })],
    [/never its value/, () => hub({ token: 'hf_plain' })],
    [/"hub-secret" ends .* complete ARN/, () => hub({ token: Secret.fromSecretNameV2(stack, 'Named', 'hub-secret') })],
    [
      /"a-b1c2d3" ends/,
      () => hub({ token: Secret.fromSecretPartialArn(stack, 'Part', arn.replace(/hub.*/, 'a-b1c2d3')) }),
    ],
    [/tokenField needs a token/, () => hub({ tokenField: 'token' })],
    [/the name "#A"/, () => loader({ secrets: { '#A': secret } })],
    [/both secrets and environment/, () => loader({ secrets: { A: secret }, environment: { A: '1' } })],
    [/must be a PoolSecret/, () => loader({ secrets: { A: 'plain' } })],
  ])('with %s', (cause, create) => expect(create).toThrow(cause));
});

describe("an operator's request", () => {
  const typed = { name: 'llm', size: '1GiB', source: 's3://data/llm/' };

  test('carries its patterns through a document', () => {
    const request = parseRequest(POOL_CREATE, { ...typed, include: "*.json,it's [0-9]?/**", exclude: 'none' });
    const { Include, Exclude } = documentParameters(POOL_CREATE, request);
    expect(Include).toMatch(/^[\w.,/%-]+$/);
    const arrived = parseDocumentFlags(POOL_CREATE, { ...typed, include: Include, exclude: Exclude });
    expect(contentOf(arrived)).toEqual({ s3: typed.source, include: ['*.json', "it's [0-9]?/**"] });
  });

  test.each([
    [{ include: '*.{json,txt}' }, /braces/],
    [{ exclude: 'a,,b' }, /is empty/],
    [{ source: '', include: '*' }, /include needs a source/],
  ])('is refused with %j', (flags, cause) => {
    expect(() => parseRequest(POOL_CREATE, { ...typed, ...flags })).toThrow(cause);
  });

  test('changes only the patterns that it gives, on a node and when persisted', () => {
    const before = { s3: typed.source, include: ['*.json'], exclude: ['a'] };
    const request = { ...parseRequest(POOL_REFRESH, { name: 'llm', exclude: 'none' }), issuedAt: 5 };
    const after = { s3: typed.source, include: ['*.json'] };
    expect(refreshedContent(before, request)).toEqual(after);
    expect(PERSISTED_POOL.after({ ...before, sourceVersion: 'v1' }, request)).toEqual({ ...after, refreshedAt: 5 });
  });

  test.each([
    [{ s3: 's3://open/a/', anonymous: true }, 's3://open/b/', { anonymous: true }],
    [{ s3: 's3://paid/a/', requesterPays: true }, 's3://paid-too/a/', {}],
    [{ s3: `hf://org/model@${revision}`, hub: { token: { arn } } }, 's3://data/copy/', {}],
  ])('keeps the way into %j for %s only if it is the same place', (before, s3, kept) => {
    expect(refreshedContent(before, { s3 })).toEqual({ s3, ...kept });
  });

  test.each([
    ['registry:5000/loader:2', true],
    [`registry:5000/loader@sha256:${'0'.repeat(64)}`, true],
    ['registry:5000/other:1', false],
  ])("for the image %s keeps the loader's secrets: %s", (image, isKept) => {
    const loader = { image: 'registry:5000/loader:1', secrets: { KEY: { arn } } };
    expect(refreshedContent({ loader }, { image }).loader.secrets).toEqual(isKept ? loader.secrets : undefined);
  });
});

test("a bucket's options are refused on another kind of source", () => {
  expect(() => PoolSource.fromRegistry('example/loader', { exclude: ['*.bin'] })).toThrow(/exclude .* on its files/);
  const revision = 'a'.repeat(40);
  expect(() => PoolSource.fromHuggingFace('org/model', { revision, anonymous: true })).toThrow(/anonymous does not/);
});
