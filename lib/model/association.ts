import type { CapacityRecord } from './capacity-record';

/**
 * A parameter of the `apply` document that its script never reads. CloudFormation cannot refer to a document's
 * version, so the association changes this value to be run again.
 */
export const REVISION_PARAMETER = 'Revision';

/** What an association sends to the nodes. */
export type Shipment = Pick<CapacityRecord, 'revision' | 'agentBuild'>;

export function formatShipment({ revision, agentBuild }: Shipment): string {
  return `${revision}:${agentBuild}`;
}

/** A revision may have colons of its own. */
export function parseShipment(text: string): Shipment | undefined {
  const [, revision, agentBuild] = /^(.+):([^:]+)$/.exec(text) ?? [];
  return agentBuild === undefined ? undefined : { revision, agentBuild };
}
