import { type Size, SizeRoundingBehavior } from 'aws-cdk-lib/core';
import { InputError } from '../model/quantities';
import { tokenNotAllowed } from './validation';

const CONVERSIONS = { bytes: 'toBytes', MiB: 'toMebibytes', GiB: 'toGibibytes' } as const;
const ROUNDINGS = { up: Math.ceil, down: Math.floor };

export interface ReadSizeOptions {
  /** @default 'MiB' */
  readonly unit?: keyof typeof CONVERSIONS;
  /** @default a fraction is kept, for the caller to refuse with the nearest value that it allows */
  readonly round?: keyof typeof ROUNDINGS;
  /** For a size that only goes into the template, and so is never rounded. @default a token is refused */
  readonly allowToken?: boolean;
}

/** The number in a prop that is a `Size`. */
export function readSize(prop: string, size: Size, { unit = 'MiB', round, allowToken }: ReadSizeOptions = {}): number {
  if (typeof size !== 'object') throw new InputError(`${prop} is ${size}, not a Size; write it like Size.gibibytes(4)`);
  if (size.isUnresolved() && !allowToken) throw tokenNotAllowed(prop);
  const amount = size[CONVERSIONS[unit]]({ rounding: SizeRoundingBehavior.NONE });
  return round && !size.isUnresolved() ? ROUNDINGS[round](amount) : amount;
}
