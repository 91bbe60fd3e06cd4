import type { GpuSpecPart } from '../../../lib/model/features/gpu';
import type { Module } from '../../core/modules/module';
import { awaitGpus, recheckGpus, verifyGpuList } from './boot';
import { followGpu } from './follow';
import { VERIFY_COMMAND } from './local';
import { GpuSpecPartSchema } from './spec';
import { watchGpus } from './start';

export const GPU: Module<GpuSpecPart> = {
  name: 'gpu',
  spec: GpuSpecPartSchema,
  follow: followGpu,
  boot: {
    readiness: ({ host, spec, signal }) => awaitGpus(host, spec, signal),
    recheck: ({ host, spec, signal }) => recheckGpus(host, spec, signal),
  },
  specCommands: { [VERIFY_COMMAND]: { run: verifyGpuList } },
  startWhenReady: watchGpus,
};
