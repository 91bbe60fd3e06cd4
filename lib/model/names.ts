import { InputError, quote } from './quantities';

const MAX_NAME_LENGTH = 40;
/** Standing and live reservations each. A status has room to name this many live ones, whatever it leaves out. */
export const MAX_RESERVATIONS = 32;

/** Safe in a shell word, a path segment, an attribute value and an SSM document name. Valid in Go and Java too. */
export const NAME_PATTERN = `^[A-Za-z0-9][A-Za-z0-9_.-]{0,${MAX_NAME_LENGTH - 1}}$`;

/** A container image's URI. */
export const IMAGE_PATTERN = /^[A-Za-z0-9][\w.:/@-]{0,254}$/;

/** Returns `name` if it can name a reservation or a capacity. */
export function checkName(what: string, name: string): string {
  if (name.length > MAX_NAME_LENGTH) {
    throw new InputError(`${what} ${quote(name)} has ${name.length} characters; use at most ${MAX_NAME_LENGTH}`);
  }
  if (!new RegExp(NAME_PATTERN).test(name)) {
    throw new InputError(
      `${what} ${quote(name)} is not allowed; start with a letter or digit and use only letters, digits, "-", "_" and "."`,
    );
  }
  return name;
}

/** Container-instance attributes. */
export const ATTRIBUTES = {
  capacity: 'hpc.capacity',
  standing: 'hpc.standing',
  state: 'hpc.state',
  reservedMemory: 'hpc.reserved-memory',
  reservedCpu: 'hpc.reserved-cpu',
  /* These two are put only where the user's attributes leave room, this one first. */
  leaving: 'hpc.leaving',
  stack: 'hpc.stack',
} as const;

/** ECS's limit on custom attributes for one instance, the user's and ours together. */
export const MAX_ATTRIBUTES = 10;

/** Resource tags. IAM conditions rest on all three. */
export const TAGS = {
  capacity: 'hpc.capacity',
  cluster: 'hpc.cluster',
  placeholder: 'hpc.placeholder',
} as const;

export const PLACEHOLDER_CONTAINER = 'placeholder';
export const PLACEHOLDER_REPOSITORY = 'ecs-hpc-placeholder';
export const PLACEHOLDER_TAG = '1';
/** Built on the node, and in no registry. It is the only name that an agent of version 0.1.0 gives the image. */
export const LOCAL_PLACEHOLDER_IMAGE = `localhost/${PLACEHOLDER_REPOSITORY}:${PLACEHOLDER_TAG}`;

/** Docker pulls from a loopback address without TLS. */
export const REGISTRY_HOST = '127.0.0.1';
/** Only root can take it, and it lies below any range of ephemeral ports, and below those that NFS clients use. */
export const REGISTRY_PORT = 291;
/** The same image, as the node's agent serves it. */
export const SERVED_PLACEHOLDER_IMAGE = `${REGISTRY_HOST}:${REGISTRY_PORT}/${PLACEHOLDER_REPOSITORY}:${PLACEHOLDER_TAG}`;
