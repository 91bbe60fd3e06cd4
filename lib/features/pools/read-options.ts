import { type Size, SizeRoundingBehavior, Token } from 'aws-cdk-lib/core';
import {
  checkDefinition,
  checkPoolName,
  checkSourceVersion,
  MAX_OWNER_ID,
  type PoolDefinition,
  parseMode,
} from '../../model/features/pools/pools';
import { InputError, MIN_MEMORY_MIB } from '../../model/quantities';
import { checkWholeNumber, tokenNotAllowed } from '../../private/validation';
import type { PoolOptions } from './pool-options';

export function readPoolName(name: string): string {
  if (Token.isUnresolved(name)) throw tokenNotAllowed("a pool's name");
  return checkPoolName(name);
}

/** A version is part of the path that tasks bind, and counts towards the limit on an attribute's length. */
export function readVersion(version: string | undefined): string | undefined {
  if (Token.isUnresolved(version)) throw tokenNotAllowed('version');
  return version === undefined ? undefined : checkSourceVersion(version);
}

export function readSize(prop: string, size: Size): number {
  if (size.isUnresolved()) throw tokenNotAllowed(prop);
  const mib = size.toMebibytes({ rounding: SizeRoundingBehavior.NONE });
  if (Number.isInteger(mib) && mib >= MIN_MEMORY_MIB) return mib;
  const fix = `Size.mebibytes(${Math.max(Math.ceil(mib), MIN_MEMORY_MIB)})`;
  throw new InputError(`${prop} is ${mib} MiB; give whole MiB, ${MIN_MEMORY_MIB} or more, such as ${fix}`);
}

export function readDefinition(options: PoolOptions): PoolDefinition {
  const { mode, hugePages, ipcNamespace } = options;
  if (Token.isUnresolved(mode)) throw tokenNotAllowed('mode');
  const definition = {
    size: readSize('size', options.size),
    source: options.source?._content,
    uid: readOwnerId('uid', options.uid),
    gid: readOwnerId('gid', options.gid),
    mode: mode === undefined ? undefined : parseMode(mode),
    hugePages,
    numa: options.numaPolicy?.mountOption,
    ipcNamespace,
  };
  checkDefinition(definition);
  return definition;
}

function readOwnerId(prop: string, id: number | undefined): number | undefined {
  if (Token.isUnresolved(id)) throw tokenNotAllowed(prop);
  return id === undefined ? undefined : checkWholeNumber(prop, id, 0, MAX_OWNER_ID);
}
