import { parseProperties } from '../../../../../lib/model/spark/java-properties';
import { sizeSparkExecutor } from '../../../../../lib/model/spark/sizing';

const size = (text, job = {}) => sizeSparkExecutor({ properties: parseProperties(text, 'f.conf'), ...job });
const heap = (value) => `spark.executor.memory ${value}\n`;
const OFF_HEAP = 'spark.memory.offHeap.enabled TRUE\nspark.memory.offHeap.size';
const RDMA = `${heap('32g')}spark.executor.cores 20\n`;
const SHUFFLE = { shufflePerExecutor: 10_240 };

test.each([
  ['', {}, 1408],
  [heap('4g'), {}, 4505],
  [heap('32g'), {}, 36_044],
  [heap('32768'), {}, 36_044],
  [heap('32GB'), {}, 36_044],
  [heap('4194305k'), {}, 4505],
  [`${heap('8g')}${OFF_HEAP} 2g\nspark.executor.pyspark.memory 1g`, { python: true }, 12_083],
  [`${heap('8g')}${OFF_HEAP} 2147483648\nspark.executor.pyspark.memory 1g`, {}, 11_059],
  [`${heap('8g')}spark.executor.memoryOverhead 100`, {}, 8292],
  [`${heap('8g')}spark.yarn.executor.memoryOverhead 1g`, {}, 9216],
  [`${heap('8g')}spark.executor.memoryOverheadFactor .25`, {}, 10_240],
  [`${heap('8g')}spark.executor.minMemoryOverhead 1g`, {}, 9216],
  [`${heap('10g')}spark.master k8s://https://host`, { python: true }, 14_336],
  [`${RDMA}spark.shuffle.rdma.maxBytesInFlight 500m`, SHUFFLE, 36_044 + 20_240],
  [RDMA, SHUFFLE, 36_044 + 11_200],
])('%j with %j is %i MiB, and so is its conf to Spark', (text, job, total) => {
  const { totalMiB, conf, warnings } = size(text, job);
  expect([totalMiB, warnings]).toEqual([total, []]);
  const lines = Object.entries(conf).map((setting) => setting.join('='));
  expect(size(lines.join('\n'), { python: true }).totalMiB).toBe(total);
});

test.each([
  'spark.executor.memory=10G',
  'spark.executor.memory:10g',
  '  spark.executor.memory \t = \t10g \t',
  '\uFEFFspark.executor.memory\t10g\r\n',
  '# a comment does not continue \\\rspark.executor.memory 10g\r! spark.executor.memory 1g',
  'spark.executor.memory \\\r\n    10\\\n  g\\',
  'spark.executor.memory 1.5g\nspark.executor.memory 10g',
  'spark.local.dir C:\\\\\nspark.executor.memory 10\\u0067',
  'spark.executor.memory 10g\nspark.jars a,\\\n  spark.executor.memory 1g',
  'spark.jars a,\\\n\nspark.executor.memory 10g',
])('%j sets 10 GiB', (text) => {
  expect(size(text).heap.mib).toBe(10_240);
});

test.each([
  [heap('1.5g'), 'write 1536m'],
  [heap('4GiB'), 'write 4g'],
  [heap('4 g'), 'write 4g'],
  [heap('4g # more'), 'a comment needs a line of its own'],
  [heap('"4g"'), 'remove the quotes'],
  [heap('4g\u00a0'), 'not ASCII'],
  [heap('-4g'), 'is not a size'],
  [heap(''), 'is not a size'],
  [heap('4'), 'less than 450 MiB'],
  [heap('4294967296'), 'a bare number is MiB here'],
  ['spark.executor.cores 2.0', 'whole number'],
  ['spark.executor.memoryOverheadFactor 10%', 'like 0.1'],
  ['spark.memory.offHeap.enabled yes', 'true or false'],
  ['spark.memory.offHeap.enabled true', 'needs a size'],
  ['spark.memory.offHeap.size 2048\nspark.memory.offHeap.enabled true', 'a bare number is bytes'],
  ['spark.local.dir C:\\users', 'not a Unicode escape'],
])('%j is refused with its line', (text, fix) => {
  expect(() => size(`# one\r\nspark.jars a,\\\n b\n${text}`)).toThrow(new RegExp(`^f.conf:4: .*${fix}`));
});

test.each([
  [
    `${RDMA}spark.executor.memoryOverhead 11200`,
    SHUFFLE,
    'overheadTooSmall',
    /14,476 MiB needed.*getCmEvent\(\) failed/,
    43_968,
  ],
  [
    `${RDMA}spark.shuffle.rdma.MaxBytesInFlight 500m`,
    SHUFFLE,
    'miscasedKey',
    /:3: .*getCmEvent\(\) failed.*rdma.maxBytes/,
    47_244,
  ],
  [`${RDMA}spark.shuffle.rdma.maxBytesInFlight 500`, SHUFFLE, 'inFlightOutOfRange', /silently uses 48m/, 47_244],
  [heap('32g'), SHUFFLE, 'coresNotSet', /1 core/, 46_332],
  [
    'spark.shuffle.manager org.apache.spark.shuffle.rdma.RdmaShuffleManager',
    {},
    'rdmaWithoutShuffleSize',
    /shuffle size/,
    1408,
  ],
  ['--conf spark.executor.memory=4g', {}, 'ignoredKey', /write spark.executor.memory/, 1408],
  ['spark.memory.offHeap.size 2g', {}, 'offHeapNotEnabled', /no effect/, 1408],
])('%j is sized as Spark would, with a warning', (text, job, code, message, totalMiB) => {
  expect(size(text, job)).toMatchObject({ totalMiB, warnings: [{ code, message: expect.stringMatching(message) }] });
});
