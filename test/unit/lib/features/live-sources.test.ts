import { admitted, liveSourcesOf } from '../../../../lib/model/features/pools/live-sources';
import { POOL_CREATE } from '../../../../lib/model/features/pools/verbs';
import { parseRequest } from '../../../../lib/model/verbs/requests';

const at = (repository: string, digit = 'a') => `hf://${repository}@${digit.repeat(40)}`;
const [hub, mirror] = [{ token: { arn: 'token' } }, { endpoint: 'https://mirror.example.com' }];
const spec = {
  standing: {
    llm: { size: 8, source: { s3: at('org/model'), hub: mirror } },
    set: { size: 8, source: { s3: at('datasets/org/set') } },
  },
  liveSources: liveSourcesOf([
    { s3: at('org/model'), hub },
    { s3: 's3://open/genomes/', anonymous: true },
    { s3: 's3://paid/one', requesterPays: true },
    { s3: 's3://own/' },
  ]),
};
const admit = (source, name = 'live') => admitted(name, { size: 8, source }, spec).source;

test('sources that IAM guards add nothing to the spec', () => {
  expect(liveSourcesOf([{ s3: 's3://own/' }, { loader: { image: 'loader' } }])).toBeUndefined();
});

test.each([
  { s3: 's3://anywhere/' },
  { s3: 's3://open/genomes/human/', anonymous: true },
  { s3: 's3://paid/one', requesterPays: true },
  { s3: at('datasets/org/set', 'b') },
])('%j is admitted', (source) => expect(admit(source)).toEqual(source));

test.each([
  { s3: 's3://open/', anonymous: true },
  { s3: 's3://open/genomes/', requesterPays: true },
  { s3: 's3://own/', requesterPays: true },
  { s3: 's3://paid/one-more', requesterPays: true },
  { s3: at('org/model-2') },
  { s3: at('org/set') },
])('%j is refused', (source) => expect(() => admit(source)).toThrow('livePools.sources'));

test("any commit gets the stack's way into the Hub, and a standing pool keeps its own", () => {
  const source = { s3: at('org/model', 'b') };
  expect([admit(source).hub, admit(source, 'llm').hub]).toEqual([hub, mirror]);
});

test.each([
  [{ source: 'hf://org/model' }, /is not a commit/],
  [{ source: 'hf://org/model@main' }, /"main" is not a commit/],
  [{ source: at('org/model'), anonymous: true }, /for a source in S3/],
  [{ requesterPays: true }, /for a source in S3/],
  [{ source: 's3://open/', anonymous: true, requesterPays: true }, /no anonymous requests/],
])('the flags %j are refused', (flags, cause) => {
  expect(() => parseRequest(POOL_CREATE, { name: 'llm', size: '1GiB', ...flags })).toThrow(cause);
});
