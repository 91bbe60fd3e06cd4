import * as z from 'zod';
import { parseIdList } from '../../../../../lib/model/cpu-set';
import { type CpuStatus, unmetSentences } from '../../../../../lib/model/features/cpu/status';
import { schemaFor } from '../../../../../lib/model/schema-for';
import type { CliFeature } from '../../cli';
import { cpuMaps } from './core-map';

const idList = z.string().refine((text) => {
  try {
    return parseIdList(text) !== undefined;
  } catch {
    return false;
  }
});

const cpuStatus = schemaFor<CpuStatus>()(
  z.looseObject({
    domains: z.array(
      z.looseObject({ socket: z.number(), node: z.number(), cpus: idList, cores: idList, gpus: z.array(z.string()) }),
    ),
    system: idList,
    dedicated: idList,
    shared: idList,
    sharedContainers: z.number(),
    holders: z.array(
      z.looseObject({
        task: z.string(),
        container: z.string(),
        cpuClass: z.string(),
        dedicated: z.boolean(),
        cpus: idList.optional(),
        mems: idList.optional(),
        unmet: z.array(z.string()).optional(),
      }),
    ),
    omittedHolders: z.number(),
    unmet: z.array(z.string()),
  }),
);

export const CPU_FEATURE = {
  statusFields: { cpus: cpuStatus.optional() },
  status: {
    warnings: ({ cpus }) => (cpus ? unmetSentences(cpus) : []),
    section: {
      flag: 'cpus',
      help: "also draw each instance's cores, and who holds them",
      subject: 'their CPUs',
      draw: cpuMaps,
    },
  },
} satisfies CliFeature;
