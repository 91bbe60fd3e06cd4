import type { HardwareSpec } from './hardware';

export interface HardwareSpecPart {
  readonly hardware?: HardwareSpec;
}
