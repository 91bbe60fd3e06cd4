import { type Size, Token } from 'aws-cdk-lib/core';
import { checkSourceVersion } from '../../model/features/pools/source';
import { checkPoolName } from '../../model/features/pools/spec';
import { InputError, MIN_MEMORY_MIB } from '../../model/quantities';
import { readSize } from '../../private/size';
import { tokenNotAllowed } from '../../private/validation';

export function readPoolName(name: string): string {
  if (Token.isUnresolved(name)) throw tokenNotAllowed("a pool's name");
  return checkPoolName(name);
}

/** A version is part of the path that tasks bind, and counts towards the limit on an attribute's length. */
export function readVersion(version: string | undefined): string | undefined {
  if (Token.isUnresolved(version)) throw tokenNotAllowed('version');
  return version === undefined ? undefined : checkSourceVersion(version);
}

export function readPoolMemory(prop: string, size: Size): number {
  const mib = readSize(prop, size);
  if (Number.isInteger(mib) && mib >= MIN_MEMORY_MIB) return mib;
  const fix = `Size.mebibytes(${Math.max(Math.ceil(mib), MIN_MEMORY_MIB)})`;
  throw new InputError(`${prop} is ${mib} MiB; give whole MiB, ${MIN_MEMORY_MIB} or more, such as ${fix}`);
}
