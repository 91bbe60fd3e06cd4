import type { HardwareSpecPart } from '../../../lib/model/features/hardware';
import type { Module } from '../../core/modules/module';
import { bootHardware } from './boot';
import { turnOffHyperthreads } from './kernel';
import { HardwareSpecPartSchema } from './spec';

export const HARDWARE: Module<HardwareSpecPart> = {
  name: 'hardware',
  spec: HardwareSpecPartSchema,
  boot: {
    sizing({ host, spec }) {
      if (spec.hardware?.hyperthreadsOff) turnOffHyperthreads(host);
    },
    devices: ({ host, spec }) => bootHardware(host, spec),
  },
};
