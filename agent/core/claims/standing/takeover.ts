/*
 * When a node holds the room of the DAEMON service's placeholder with placeholders of its own.
 *
 * It covers for that placeholder as soon as it is in doubt, which can be undone. It takes over, for good, only when
 * nothing is lost by that: ECS frees the room at a moment of its own, and a queued task may then get there first.
 */

/** ECS places a DAEMON service's task before any other, and replaces one within seconds. */
export const DAEMON_PATIENCE_MS = 60_000;

export interface DaemonView {
  /** The spec asks for another size than the launched one, so the deploy is about to take the placeholder away. */
  readonly isResized: boolean;
  /** Whether ECS has placed it, though it may not run yet. */
  readonly isPlaced: boolean;
  /** How many times in a row, a minute apart, ECS has answered that the instance is active while it was missed. */
  readonly activeAnswers: number;
  /** Whether the node's own placeholders hold all that the standing reservations need without it. */
  readonly isCovered: boolean;
  /** With no task on it, nothing is queued for the node either. */
  readonly isIdle: boolean;
}

export function shouldTakeOver({ isResized, isPlaced, activeAnswers, isCovered, isIdle }: DaemonView): boolean {
  // A busy node with no room to spare waits: a deploy that is rolled back in time then costs it nothing.
  if (isResized) return !isPlaced || isCovered || isIdle;
  // ECS stops DAEMON services' tasks on a draining instance, and starts none during an outage.
  return !isPlaced && activeAnswers >= 2;
}
