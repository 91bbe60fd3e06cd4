import { Token } from 'aws-cdk-lib/core';
import { parseIdList } from '../../model/cpu-set';
import { InputError } from '../../model/quantities';
import { tokenNotAllowed } from '../../private/validation';

/** A list of CPUs that a prop gives. Instances get it in canonical form, so a typo can never reach one. */
export function readCpuList(prop: string, text: string): number[] {
  if (Token.isUnresolved(text)) throw tokenNotAllowed(prop);
  const cpus = typeof text === 'string' ? parseIdList(text, prop) : [];
  if (cpus.length === 0)
    throw new InputError(`${prop} is ${JSON.stringify(text)}; give a list of CPUs, such as "8-15"`);
  return cpus;
}
