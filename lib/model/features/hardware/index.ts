import type { HardwareSpec } from './spec';

export interface HardwareSpecPart {
  readonly hardware?: HardwareSpec;
}
