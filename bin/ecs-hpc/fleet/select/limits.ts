import { InputError, quote } from '../../../../lib/model/quantities';

/** A number of instances, or a percentage of those selected. */
export interface Limit {
  readonly amount: number;
  readonly isPercentage: boolean;
}

export function parseLimit(flag: string, text: string | undefined, least: 0 | 1): Limit | undefined {
  if (text === undefined) return undefined;
  const [, digits, percent] = /^(\d{1,6})(%)?$/.exec(text) ?? [];
  const amount = Number(digits);
  if (amount >= least && (!percent || amount <= 100)) return { amount, isPercentage: Boolean(percent) };
  throw new InputError(
    `${flag} ${quote(text)} is not allowed; give a whole number from ${least} up, or ${least}% to 100% of the instances`,
  );
}

export function resolveLimit({ amount, isPercentage }: Limit, instances: number): number {
  return isPercentage ? Math.floor((amount * instances) / 100) : amount;
}
