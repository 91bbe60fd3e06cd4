import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod/mini';
import type { CoreReply } from '../../../lib/model/protocol';
import type { TypedValues } from '../../../lib/model/verbs/requests';
import type { RequestOf, Verb } from '../../../lib/model/verbs/verb';
import type { Loop } from '../node/loop';
import type { NodeReconciler } from '../node/reconciler';
import type { Router } from './router';
import { loggable, type Submission } from './submission';

/** The ECS agent tries a registry for up to half a minute before it runs the local image. */
const LONGEST_ANSWER_MS = 90_000;
/** Long enough for throttling to pass. After it, the caller learns more from the cause than from waiting. */
const WHILE_FAILING_MS = 10_000;
/** How long status waits for a pass, which may be stuck on AWS. */
const FRESH_STATUS_MS = 1000;

const Origin = z.object({ commandId: z.optional(z.string()) });

/** Stores a change, then gives the passes time to carry it out, so that the reply tells what was observed. */
export async function answer(node: NodeReconciler, loop: Loop, router: Router, sent: TypedValues): Promise<CoreReply> {
  const request = { ...router.validate(sent), ...Origin.safeParse(sent).data };
  if (request.verb === 'status') {
    // An idle node's last look can be seconds old, and callers choose nodes by it.
    loop.wake(FRESH_STATUS_MS);
    await Promise.race([loop.passEnded(), sleep(FRESH_STATUS_MS)]);
  }
  const submission = await router.submit(request);
  const reply = submission.isFinal ? submission.reply() : await carriedOut(node, loop, request, submission);
  if (reply.outcome === 'refused' && !reply.dryRun)
    node.context.log.info('refused a change', { request: loggable(request), cause: reply.message });
  return reply;
}

async function carriedOut(node: NodeReconciler, loop: Loop, request: RequestOf<Verb>, submission: Submission) {
  const started = performance.now();
  // An all-or-nothing request has its own deadline, and must be answered with its verdict.
  const mustBeDecided = request.now === true;
  const isHopeless = () => {
    const failing = node.isBlind || node.live.error !== undefined || node.retirer.error !== undefined;
    return failing && !mustBeDecided && performance.now() - started > WHILE_FAILING_MS;
  };
  let timer: NodeJS.Timeout | undefined;
  const timeUp = new Promise<'late'>((resolve) => {
    timer = setTimeout(resolve, LONGEST_ANSWER_MS, 'late');
  });
  loop.wake();
  while ((await Promise.race([loop.passEnded(), timeUp])) !== 'late' && !submission.isSettled() && !isHopeless());
  clearTimeout(timer);
  return submission.reply();
}
