import type { NodeSpec } from '../../../lib/model/features';

export function specWith(changes = {}): NodeSpec {
  return {
    version: 1,
    region: 'us-east-1',
    cluster: 'hpc',
    capacity: 'gpu',
    logGroup: 'nodes',
    reservations: [],
    placeholder: { image: 'localhost/ecs-hpc-placeholder:1', liveFamily: 'live', standingFamily: 'standing' },
    startupTimeoutMs: 15 * 60_000,
    onStartupFailure: 'replace',
    drainTimeoutMs: 48 * 3_600_000,
    enforceReservations: false,
    ...changes,
  };
}
