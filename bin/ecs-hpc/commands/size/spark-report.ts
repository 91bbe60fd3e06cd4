import type { SparkSizing, Term } from '../../../../lib/model/spark/sizing';
import { paint, type Style, table } from '../../output/style';

/** Users' scripts read this: add fields, but never rename or remove one. */
export function sizingJson(sizing: SparkSizing): object {
  return {
    heapMiB: sizing.heap.mib,
    overheadMiB: sizing.overhead.mib,
    rdmaMiB: sizing.rdma.mib,
    offHeapMiB: sizing.offHeap.mib,
    pysparkMiB: sizing.pyspark.mib,
    totalMiB: sizing.totalMiB,
    conf: sizing.conf,
    unlimitedLockedMemory: sizing.usesRdma,
    warnings: sizing.warnings,
  };
}

export function sizingText(sizing: SparkSizing, style: Style): string {
  const figure = (mib: number) => mib.toLocaleString('en-US');
  const width = Math.max(figure(sizing.totalMiB).length, figure(sizing.rdma.mib).length);
  const row = (name: string, { mib, why }: Term) => [name, figure(mib).padStart(width), why];
  const rows = [
    row('heap', sizing.heap),
    row('overhead', sizing.overhead),
    row('  for RDMA', sizing.rdma),
    row('off-heap', sizing.offHeap),
    row('PySpark', sizing.pyspark),
    row('total', { mib: sizing.totalMiB, why: 'heap + overhead + off-heap + PySpark' }),
  ];
  const settings = Object.entries(sizing.conf).map(([key, value]) => `  --conf ${key}=${value}`);
  const props = [
    `  memory: Size.mebibytes(${sizing.totalMiB}),`,
    ...(sizing.usesRdma ? ['  lockedMemory: LockedMemory.unlimited(),'] : []),
  ];
  return [
    table(['TERM', 'MiB'.padStart(width), 'FROM'], rows, style),
    ['For Spark:', ...settings].join('\n'),
    ['For its JobProfile:', ...props].join('\n'),
    ...sizing.warnings.map(({ message }) => paint({ text: `Warning: ${message}`, tint: 'yellow' }, style)),
  ].join('\n\n');
}
