import { parseProperties } from '../../../../../lib/model/spark/java-properties';
import { sizeSparkExecutor } from '../../../../../lib/model/spark/sizing';

const size = (text) => sizeSparkExecutor({ properties: parseProperties(text, 'f.conf') });

test.each([
  ['spark.yarn.executor.memoryOverheadFactor 0.2', 'as spark.executor.memoryOverheadFactor'],
  ['spark.emr-serverless.memoryOverheadFactor 0.2', 'as spark.executor.memoryOverheadFactor'],
  ['spark.kubernetes.memoryOverheadFactor 0.4', 'k8s://'],
  ['spark.mesos.executor.memoryOverhead 2048', 'sizes the overhead'],
  ['spark.comet.memoryOverhead 4g', 'sizes the overhead'],
  ['spark.executor.memory.overhead 4g', 'sizes the overhead'],
  ['spark.executors.memory 4g', 'as spark.executor.memory,'],
  ['spark.kubernetes.executor.limit.memory 9Gi', 'looks like a size'],
  ['spark.executorEnv.SPARK_EXECUTOR_MEMORY 9g', 'looks like a size'],
  ['--executor-memory 4g', 'looks like a size'],
  ['spark.rapids.memory.pinnedPool.size 2g', 'outside the heap'],
  ['spark.rapids.memory.host.spillStorageSize 8g', 'outside the heap'],
  ['spark.unsafe.offHeap true', 'outside the heap'],
  ['spark.python.worker.memory 2g', 'outside the heap'],
  ['spark.kubernetes.local.dirs.tmpfs true', "container's memory"],
  ['spark.kubernetes.executor.volumes.emptyDir.shm.options.medium Memory', "container's memory"],
  ['spark.hadoop.yarn.scheduler.minimum-allocation-mb 2048', 'rounds'],
  ['spark.yarn.heterogeneousExecutors.enabled true', 'has EMR choose'],
  ['spark.scheduler.resource.profileMergeConflicts true', 'resource profiles'],
  ['spark.yarn.isPython true', 'Python'],
  ['spark.driver.memory 8g\nspark.master local[4]', 'local master'],
  ['spark.executor.extraJavaOptions -verbose:gc -Xmx8g', '-Xmx8g in'],
  ['spark.executor.defaultJavaOptions "-XX:MaxDirectMemorySize=2g"', '-XX:MaxDirectMemorySize=2g in'],
  ['spark.executorEnv.JAVA_TOOL_OPTIONS -Dio.netty.maxDirectMemory=1000', 'outside the heap'],
])('%j is named, and changes no figure', (text, advice) => {
  const { totalMiB, warnings } = size(text);
  expect([totalMiB, warnings.map(({ code }) => code)]).toEqual([1408, ['notCounted']]);
  for (const part of ['f.conf:1: ', text.split(' ')[0], advice]) expect(warnings[0].message).toContain(part);
});

test.each([
  'spark.driver.memory 8g',
  'spark.driver.memoryOverheadFactor 0.2',
  'spark.driver.extraJavaOptions -XX:MaxDirectMemorySize=2g',
  'spark.yarn.am.memory 2g',
  'spark.yarn.am.memoryOverhead 2g',
  'spark.memory.fraction 0.8',
  'spark.memory.storageFraction 0.3',
  'spark.shuffle.memoryFraction 0.3',
  'spark.storage.memoryMapThreshold 2m',
  'spark.sql.inMemoryColumnarStorage.batchSize 20000',
  'spark.rapids.memory.gpu.reserve 1g',
  'spark.hadoop.mapreduce.map.memory.mb 2048',
  'spark.python.profile.memory true',
  'spark.executor.instances 10',
  'spark.executor.extraJavaOptions -XX:+HeapDumpOnOutOfMemoryError -XX:InitiatingHeapOccupancyPercent=35',
  'spark.app.name spark.executor.memory -Xmx1g',
  'spark.kubernetes.local.dirs.tmpfs true\nspark.kubernetes.local.dirs.tmpfs false',
  'spark.kubernetes.memoryOverheadFactor 0.4\nspark.master k8s://https://host',
  'spark.kubernetes.memoryOverheadFactor 0.4\nspark.executor.memoryOverhead 1g',
])('%j is no cause for a warning', (text) => {
  expect(size(text).warnings).toEqual([]);
});

test('a key gets one warning, for its last setting, which repeats no other Java option', () => {
  const options = 'spark.executor.extraJavaOptions -Dpassword=hunter2 -Xmx';
  const { warnings } = size(`${options}1g\n${options}2g\nspark.executor.MemoryOverhead 1g`);
  expect(warnings.map(({ code }) => code)).toEqual(['miscasedKey', 'notCounted']);
  expect(warnings[1].message).toMatch(/^f.conf:2: -Xmx2g in (?!.*hunter2)/);
});
