import { Duration, Token } from 'aws-cdk-lib/core';
import type { Construct } from 'constructs';
import { DEFAULT_IDLE_TIMEOUT_MS, DEFAULT_MAX_UNAVAILABLE_PERCENT, type LeavingSpec } from '../model/leaving';
import { formatDuration, InputError, MAX_DURATION_MS } from '../model/quantities';
import { checkWholeNumber, tokenNotAllowed, warn } from '../private/validation';
import type { NodeAgentOptions } from './node-agent-options';
import { readDuration } from './settings';

/** ECS can take about this long to place the task that an instance was launched for. */
const SHORTEST_SAFE_IDLE_MS = 2 * 60_000;

/** When instances may leave their group without an operator. */
export function readLeaving(scope: Construct, options: NodeAgentOptions): LeavingSpec {
  const { maxUnavailablePercent = DEFAULT_MAX_UNAVAILABLE_PERCENT } = options;
  if (Token.isUnresolved(maxUnavailablePercent)) throw tokenNotAllowed('maxUnavailablePercent');
  return {
    maxUnavailablePercent: checkWholeNumber('maxUnavailablePercent', maxUnavailablePercent, 1, 100),
    idleTimeoutMs: readIdleTimeout(scope, options),
  };
}

function readIdleTimeout(scope: Construct, options: NodeAgentOptions): number | undefined {
  const { idleTimeout, terminateIdleInstances = idleTimeout !== undefined } = options;
  if (!terminateIdleInstances) {
    if (idleTimeout === undefined) return undefined;
    throw new InputError('idleTimeout has no effect when terminateIdleInstances is false; remove one of them');
  }
  const given = idleTimeout ?? Duration.millis(DEFAULT_IDLE_TIMEOUT_MS);
  const idleMs = readDuration('idleTimeout', given, 1000, MAX_DURATION_MS);
  if (idleMs < SHORTEST_SAFE_IDLE_MS) {
    warn(
      scope,
      'shortIdleTimeout',
      `idleTimeout is ${formatDuration(idleMs)}, so an instance may leave before the task that it was launched for is placed; allow ${formatDuration(SHORTEST_SAFE_IDLE_MS)} or more`,
    );
  }
  return idleMs;
}
