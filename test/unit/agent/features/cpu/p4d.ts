import { parseIdList } from '../../../../../lib/model/cpu-set';

const SOCKETS = [
  { cpus: '0-23,48-71', addresses: ['0000:10:1c.0', '0000:10:1d.0', '0000:20:1c.0', '0000:20:1d.0'] },
  { cpus: '24-47,72-95', addresses: ['0000:90:1c.0', '0000:90:1d.0', '0000:a0:1c.0', '0000:a0:1d.0'] },
];

/** The GPUs of a p4d.24xlarge, each with its NUMA node and that node's CPUs. */
export const P4D_GPUS = SOCKETS.flatMap(({ cpus, addresses }, node) =>
  addresses.map((address) => ({ address, node, local: parseIdList(cpus) })),
);
