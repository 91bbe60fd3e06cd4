import { parseClaimName } from './claims';
import { LOCAL_PLACEHOLDER_IMAGE } from './names';
import type { PlaceholderSpec } from './spec';

/* How placeholder tasks are named in ECS. */

/** Holds the live placeholders that run the served image. It is derived, as an upgraded node's spec does not name it. */
export function servedLiveFamily({ liveFamily }: PlaceholderSpec): string {
  return `${liveFamily}-served`;
}

/** Whether placeholders run an image that the node makes, rather than the user's. */
export function usesNodeImage({ image }: Pick<PlaceholderSpec, 'image'>): boolean {
  return image === LOCAL_PLACEHOLDER_IMAGE;
}

/** The families that a node may start, the best first. */
export function liveFamilies(placeholder: PlaceholderSpec): string[] {
  return [...(usesNodeImage(placeholder) ? [servedLiveFamily(placeholder)] : []), placeholder.liveFamily];
}

/** What the tasks of `family` hold, or nothing if they are not this node's placeholders. */
export function placeholderKind(placeholder: PlaceholderSpec, family: string): 'live' | 'standing' | undefined {
  if (family === placeholder.standingFamily) return 'standing';
  return liveFamilies(placeholder).includes(family) ? 'live' : undefined;
}

/**
 * The task group of a live reservation's placeholders: `ecs-hpc.cache`, or `ecs-hpc-pool.genome` for `pool:genome`.
 * It has no colon, because ECS gives a meaning to what comes before one, as in `service:` and `family:`.
 */
export function taskGroupOf(reservation: string): string {
  return reservation.includes(':') ? `ecs-hpc-${reservation.replace(':', '.')}` : `ecs-hpc.${reservation}`;
}

/** The reverse of `taskGroupOf`. It also reads `ecs-hpc:NAME`, which the agent of version 0.1.0 writes. */
export function reservationOfGroup(group: string): string | undefined {
  const claim = group.replace(/^ecs-hpc-([a-z]+)\./, '$1:').replace(/^ecs-hpc[.:]/, '');
  return claim !== group && parseClaimName(claim) ? claim : undefined;
}

/** How the agent cuts a claim into placeholders. The CLI estimates a change's calls to ECS from it. */
export const SLICING = {
  /** The usual least size of one: 1 GiB, or one vCPU. */
  usualMinimum: 1024,
  /** A growth starts at most this many where there is room. Each costs a call to start it, and another to stop it. */
  perGrowth: 4,
  /** Above this many, the smallest are merged. */
  mergeAbove: 16,
} as const;
