import type { Target } from '../../../bin/ecs-hpc/fleet/select/targets';
import { CORE_VERBS } from '../../../lib/model/verbs/core';

export const PLAIN = { colour: false };
export const NOW = Date.parse('2027-01-31T09:00:00Z');

export const id = (number: number) => `i-${number.toString(16).padStart(17, '0')}`;
export const figures = (memoryMiB: number, cpuUnits = 0) => ({ memoryMiB, cpuUnits });

export function record(capacity = 'gpu') {
  return {
    version: 1,
    capacity,
    autoScalingGroup: `${capacity}-group`,
    logGroup: `${capacity}-logs`,
    agentBuild: 'new',
    documents: Object.fromEntries(CORE_VERBS.map(({ name: verb }) => [verb, `${capacity}-${verb}`])),
  } as Target['record'];
}

export function target(number: number, capacity = 'gpu'): Target {
  return {
    instanceId: id(number),
    capacity,
    record: record(capacity),
    ecs: {
      containerInstanceArn: `arn-${number}`,
      status: 'ACTIVE',
      agentConnected: true,
      runningTasks: 2,
      pendingTasks: 0,
      registered: figures(124_000, 16_384),
      remaining: figures(98_400, 15_872),
    },
  };
}

export function reservation(changes = {}) {
  return {
    name: 'cache',
    kind: 'live',
    state: 'held',
    wanted: figures(25_600),
    held: figures(25_600),
    placeholders: 8,
    issuedAt: new Date(NOW).toISOString(),
    ...changes,
  };
}

export function statusReply(changes = {}) {
  const status = {
    capacity: 'gpu',
    agent: { version: '0.1.0', build: 'new' },
    state: 'ready',
    observedAgeMs: 3000,
    host: figures(126_048, 16_384),
    reservable: figures(124_000, 15_872),
    reserved: figures(2048, 512),
    tasks: 1,
    keptBusy: false,
    reservations: [],
    problems: [],
    ...changes,
  };
  return { outcome: 'done', message: 'ready', status };
}

export const awsError = (name: string, message = name) => Object.assign(new Error(message), { name });
