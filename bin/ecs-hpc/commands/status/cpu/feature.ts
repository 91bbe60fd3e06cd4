import * as z from 'zod';
import { parseIdList } from '../../../../../lib/model/cpu-set';

const idList = z.string().refine((text) => {
  try {
    return parseIdList(text) !== undefined;
  } catch {
    return false;
  }
});

export const cpuStatus = z.looseObject({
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
});
