import {
  claimOf,
  describeEntry,
  isInForce,
  type PersistedEntry,
  type PersistPlan,
  planPersist,
  titleOf,
} from '../../../lib/model/persisted';
import { storeChange } from '../../../lib/model/persisted-folder';
import type { CoreReply } from '../../../lib/model/protocol';
import { formatDuration, formatTime, InputError } from '../../../lib/model/quantities';
import { defineVerb, type PersistedRequest } from '../../../lib/model/verbs/verb';
import { describeError } from '../../platform/errors';
import { withTimeout } from '../../platform/timeout';
import { answered, type Handler, handle, refused, type Submission } from '../control/submission';
import type { NodeContext } from '../node/ports';
import { patiently } from './patience';
import { standingNames } from './plan';
import type { PersistedChanges } from './reconciler';

/** With the time that passes then get, the answer still comes before the command gives up on it. */
const DEADLINE_MS = 25_000;
const PATIENCE_MS = 20_000;

/** It has no document. `apply` sends it, so that a node that missed a change gets it with the stack's spec. */
export const CATCH_UP = defineVerb({
  name: 'catchup',
  help: "read the capacity's persisted changes again",
  parameters: {},
  patienceMs: DEADLINE_MS,
  ecsCost: 'placeholders',
});

/**
 * Gives `persist` its meaning in each handler whose verb has it.
 *
 * @param changes absent where the node's spec has no folder for them
 */
export function persistingHandlers(
  context: NodeContext,
  handlers: readonly Handler[],
  changes: PersistedChanges | undefined,
): Handler[] {
  const persisting = (handler: Handler): Handler => ({
    ...handler,
    submit(request) {
      if (!request.persist) return handler.submit(request);
      if (changes) return submitPersisted(context, changes, { issuedAt: context.wallClock(), ...defined(request) });
      throw new InputError("this node's spec is older than persisted changes; run `ecs-hpc apply` on it first");
    },
  });
  return [
    ...handlers.map((handler) => (handler.verb.persistedAs ? persisting(handler) : handler)),
    handle(CATCH_UP, async () => {
      // If it takes longer it goes on aside, and the status tells how it ended.
      await withTimeout(changes?.catchUp() ?? Promise.resolve(), DEADLINE_MS, 'late').catch(() => undefined);
      return answered({ outcome: 'done', message: 'the status says what the node still lacks' });
    }),
  ];
}

function defined(request: object): Omit<PersistedRequest, 'issuedAt'> & { verb: string; name: string } {
  return Object.fromEntries(Object.entries(request).filter(([, value]) => value !== undefined)) as PersistedRequest;
}

async function submitPersisted(
  context: NodeContext,
  changes: PersistedChanges,
  asked: PersistedRequest,
): Promise<Submission> {
  const { request, entry } = await findOrStore(context, changes, asked).catch((error) => {
    if (error instanceof InputError) throw error;
    changes.noteFailure(error);
    throw new InputError(
      `cannot use Parameter Store (${describeError(error)}), so this node has not changed; it keeps reading, and ` +
        'takes the change if that is stored; check with `ecs-hpc status`',
    );
  });
  const { dryRun } = asked as { dryRun?: boolean };
  if (!isInForce(entry, request)) {
    const newer = `a change issued at ${formatTime(entry.issuedAt)} has replaced this one`;
    return answered({ ...refused(`${newer}, and ${describeEntry(entry)}`), dryRun });
  }
  if (isStanding(context, entry)) {
    return answered({ outcome: 'done', message: `the stack has ${titleOf(entry)}, which stays as it is`, dryRun });
  }
  const submission = await changes.submit(entry, { dryRun, commandId: asked.commandId });
  return { ...submission, reply: () => (dryRun ? submission.reply() : explained(submission.reply())) };
}

const isStanding = ({ spec }: NodeContext, entry: PersistedEntry) => standingNames(spec).includes(claimOf(entry));

function explained(reply: CoreReply): CoreReply {
  if (reply.outcome !== 'refused') return reply;
  return { ...reply, message: `${reply.message}; the change is stored for the capacity all the same` };
}

/**
 * The CLI has stored its change before it sends it. A document that is sent by hand leaves that to the nodes, which
 * all ask for the same parameter. Each attempt reads first, so once one node has written, the rest only read.
 */
function findOrStore(context: NodeContext, changes: PersistedChanges, asked: PersistedRequest): Promise<PersistPlan> {
  const { spec, now, wallClock, random } = context;
  const commandId = typeof asked.commandId === 'string' ? asked.commandId : undefined;
  const circumstances = () => ({ standing: standingNames(spec), commandId, now: wallClock() });

  const attempt = async () => {
    const plan = planPersist(await changes.read(), asked, circumstances());
    if (!plan.parameter || asked.dryRun) return plan;
    // What this node would refuse is not stored on its word.
    const trial = isStanding(context, plan.entry) ? undefined : await changes.submit(plan.entry, { dryRun: true });
    if (trial?.reply().outcome === 'refused') throw new InputError(trial.reply().message);

    const stored = await storeChange(changes.port, plan.parameter);
    // Another node may have been first, with an issue time of its own.
    if (!stored) throw new Error('the stored change is not listed yet');
    changes.learn(stored);
    return planPersist(stored, asked, circumstances());
  };
  const late = `no answer within ${formatDuration(DEADLINE_MS)}`;
  return withTimeout(patiently(changes.port, { forMs: PATIENCE_MS, now, random }, attempt), DEADLINE_MS, late);
}
