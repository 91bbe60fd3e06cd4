import type { CapacityRecord } from '../../../lib/model/capacity-record';
import { describeEntry, type PersistedEntry, planPersist, readPersisted } from '../../../lib/model/persisted';
import { storeChange } from '../../../lib/model/persisted-folder';
import { InputError } from '../../../lib/model/quantities';
import type { PersistedRequest, Verb } from '../../../lib/model/verbs/verb';
import { DEPLOY_THIS_RELEASE } from '../aws/explain-error';
import { persistedFolder } from '../aws/persisted-folder';
import { asFailure, Failure } from '../output/failure';
import { persistedReport } from '../output/persisted-report';
import type { Report } from '../output/report';
import { type Change, changeFleet } from './change';
import { findFleet } from './select/find-fleet';
import type { Fleet } from './select/targets';
import { runDocument } from './send/run-document';
import type { Session } from './session';

declare module '../output/failure' {
  interface FeatureFailureCodes {
    'not-persisted': true;
  }
}

/** One may have a reason of its own to refuse. */
const NODES_ASKED_FIRST = 3;

/** `changeFleet` for a verb that has `--persist`. The change is stored first, so that a node that boots meanwhile has it. */
export async function changeOrPersist<V extends Verb>(session: Session, change: Change<V>): Promise<Report> {
  const { request: asked }: Change = change;
  if (!asked.persist) return changeFleet(session, change);
  if (session.selection.instanceIds) {
    throw new InputError('--persist changes a whole capacity; give --capacity NAME, and leave --instance out');
  }

  session.terminal.progress('Reading the persisted changes');
  const fleet = await findFleet(session.account);
  const issued = { ...change, request: { ...change.request, issuedAt: Date.now() } };
  const entry = await persist(session, fleet, issued).catch((error) => {
    throw error instanceof InputError ? new Failure('not-persisted', error.message) : error;
  });
  const dryRun = Boolean(asked.dryRun);
  // Nodes report the entry's issue time, which is later than the request's if another change was stored with it.
  const follow = () => change.follow?.(entry.issuedAt);
  const report = await changeFleet(session, { ...issued, follow, whenEmpty: async () => {} }).catch((error) => {
    const { code, message } = asFailure(error);
    const stored = `${describeEntry(entry)}, but running instances may lack it, so run the command again`;
    throw dryRun ? error : new Failure(code, `${message}; ${stored}`);
  });
  return persistedReport(report, entry, dryRun);
}

async function persist(session: Session, fleet: Fleet, change: Change): Promise<PersistedEntry> {
  const { capacity, persistedPath, standingNames = [] } = fleet.records[0] as CapacityRecord;
  if (persistedPath === undefined) {
    throw new Failure('outdated-stack', `capacity "${capacity}" cannot persist changes; ${DEPLOY_THIS_RELEASE}`);
  }
  const folder = persistedFolder(session.account, persistedPath);
  const request = change.request as PersistedRequest;
  const circumstances = { standing: standingNames, now: Date.now() };
  const { entry, parameter } = planPersist(readPersisted(await folder.list()), request, circumstances);
  if (!parameter || request.dryRun) return entry;

  if (entry.holding) await checkOnNodes(session, fleet, change);
  session.terminal.progress('Storing the change');
  const stored = await storeChange(folder, parameter).catch((error) => {
    if (!(error instanceof Failure && error.isRetryable)) throw error;
    throw new Failure(error.code, `${error.message}; the change may be stored all the same, so run the command again`);
  });
  return stored ? planPersist(stored, request, circumstances).entry : entry;
}

/** Only a node can tell that a size can never fit, or that a source cannot be read. Silence proves neither. */
async function checkOnNodes(session: Session, { targets }: Fleet, { verb, request }: Change): Promise<void> {
  const largest = targets
    .filter(({ ecs }) => ecs.status === 'ACTIVE' && ecs.agentConnected)
    .sort((a, b) => b.ecs.registered.memoryMiB - a.ecs.registered.memoryMiB)
    .slice(0, NODES_ASKED_FIRST);
  if (largest.length === 0) return;
  const order = { verb, request: { ...request, dryRun: true }, activity: 'Checking the change' };
  const replies = (await runDocument(session, largest, order)).filter(({ reply }) => reply);
  const [first] = replies;
  if (!first || replies.some(({ reply }) => reply?.outcome !== 'refused')) return;
  throw new InputError(
    `nothing was changed or stored, since ${first.instance.instanceId} refuses: ${first.reply?.message}`,
  );
}
