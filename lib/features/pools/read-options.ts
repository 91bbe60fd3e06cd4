import { Token } from 'aws-cdk-lib/core';
import { checkDefinition, MAX_OWNER_ID, type PoolDefinition, parseMode } from '../../model/features/pools/spec';
import { checkWholeNumber, tokenNotAllowed } from '../../private/validation';
import type { PoolOptions } from './pool-options';
import { readPoolMemory } from './read-values';

export function readDefinition(options: PoolOptions): PoolDefinition {
  const { mode, hugePages, ipcNamespace } = options;
  if (Token.isUnresolved(mode)) throw tokenNotAllowed('mode');
  const definition = {
    size: readPoolMemory('size', options.size),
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
