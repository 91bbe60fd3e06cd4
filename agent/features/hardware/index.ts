import { isDeepStrictEqual } from 'node:util';
import type { HardwareSpecPart } from '../../../lib/model/features/hardware';
import { HUGE_PAGE_RESERVATIONS } from '../../../lib/model/features/hardware/spec';
import { onlyAtLaunch } from '../../core/convergence/plan';
import type { Module } from '../../core/modules/module';
import { bootHardware } from './boot';
import { turnOffHyperthreads } from './kernel';
import { HardwareSpecPartSchema } from './spec';

export const HARDWARE: Module<HardwareSpecPart> = {
  name: 'hardware',
  spec: HardwareSpecPartSchema,
  follow(launched, wanted) {
    if (isDeepStrictEqual(launched.hardware, wanted.hardware)) return undefined;
    return {
      part: { hardware: launched.hardware },
      keptReservations: Object.values(HUGE_PAGE_RESERVATIONS),
      lacks: [onlyAtLaunch('hardware', 'the stack sets up EFA, huge pages, disks or hyperthreads in another way')],
    };
  },
  boot: {
    sizing({ host, spec }) {
      if (spec.hardware?.hyperthreadsOff) turnOffHyperthreads(host);
    },
    devices: ({ host, spec }) => bootHardware(host, spec),
  },
};
