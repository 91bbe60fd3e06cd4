import { verbNamed } from '../../../../lib/model/catalog';
import { sum } from '../../../../lib/model/quantities';
import { Failure, NOTHING_SENT } from '../../output/failure';
import { byCapacityAndId, type Target } from '../select/targets';
import { backOff } from '../../aws/rate-limits';
import type { Progress } from '../../output/progress-line';
import { interpret } from '../replies/interpret';
import { type Answer, resultOf } from '../instance-result';
import { type DocumentParameters, writeCost } from './write-cost';
import type { Account } from '../../aws/account';
import { Dispatch, type Order } from './dispatch';
import { DEPLOY_THIS_RELEASE } from '../../aws/explain-error';

/** Changes are absolute and carry their issue time, so one that arrives twice is made once. */
const ATTEMPTS_AT_A_CHANGE = 3;

export interface DocumentRun {
  readonly verb: string;
  readonly parameters?: DocumentParameters;
  readonly onProgress?: (progress: Progress) => void;
}

/** The verbs of a feature share a prefix, and a stack has all their documents or none. */
const SWITCHES = { 'pool-': 'livePools', 'partition-': 'lendToPartitions' };

function noDocument(verb: string, { record }: Target): Failure {
  const [prefix = '', prop] = Object.entries(SWITCHES).find(([each]) => verb.startsWith(each)) ?? [];
  const hasFeature = Object.keys(record.documents).some((each) => each.startsWith(prefix));
  const fix = prop && !hasFeature ? `set ${prop} in the stack, and replace the instances` : DEPLOY_THIS_RELEASE;
  return new Failure('no-document', `its capacity has no ${verb} document; ${fix}`);
}

function orderFor(account: Account, { verb, parameters = {} }: DocumentRun): Order {
  return {
    parameters: Object.fromEntries(
      Object.entries(parameters).flatMap(([name, value]) => (value ? [[name, [String(value)]]] : [])),
    ),
    comment: `ecs-hpc ${verb}`,
    patienceMs: verbNamed(verb)?.patienceMs ?? 0,
    costOf: writeCost(verb, parameters),
    ledger: verb === 'status' || parameters.DryRun ? undefined : account.ledger,
  };
}

function namesIn({ Name, IssuedAt }: DocumentParameters = {}) {
  const text = (value: unknown) => (typeof value === 'string' ? value : undefined);
  return { name: text(Name), issuedAt: text(IssuedAt) };
}

/** Sends one of the capacities' documents. Every target gets an answer, whatever becomes of the others. */
export async function runDocument(account: Account, targets: readonly Target[], run: DocumentRun): Promise<Answer[]> {
  const order = orderFor(account, run);
  const { ledger, costOf } = order;
  const answers: Answer[] = [];
  const startedAt = performance.now();
  let writesLeft = sum(targets.map(costOf));

  function showProgress(): void {
    const pacedMs = account.ecsWrites.timeFor(writesLeft);
    const elapsedMs = performance.now() - startedAt;
    run.onProgress?.({ answered: answers.length, total: targets.length, elapsedMs, pacedMs, ledger });
  }

  function accept(answer: Answer): void {
    answers.push(answer);
    ledger?.record(resultOf(answer));
    writesLeft -= costOf(answer.instance);
    showProgress();
  }

  async function attempt(some: readonly Target[], onAnswer: (answer: Answer) => void): Promise<void> {
    const dispatch = new Dispatch(account, order, targets.length, onAnswer);
    const documentOf = ({ record }: Target) => record.documents[run.verb];
    for (const document of new Set(some.map(documentOf))) {
      const sharing = some.filter((target) => documentOf(target) === document);
      if (document !== undefined) await dispatch.start(document, sharing);
      else for (const instance of sharing) accept({ instance, failure: noDocument(run.verb, instance) });
    }
    await dispatch.ended();
  }

  if (ledger) ledger.subject ??= { command: run.verb, selection: account.selection, ...namesIn(run.parameters) };
  showProgress();
  const pause = backOff(2000, 10_000);
  let owed = new Map<Target, Answer | undefined>(targets.map((target) => [target, undefined]));
  for (let attemptsLeft = ledger ? ATTEMPTS_AT_A_CHANGE : 1; owed.size > 0; attemptsLeft--) {
    const earlier = owed;
    owed = new Map();
    await attempt([...earlier.keys()], (answer) => {
      const { instance, failure } = answer;
      if (failure?.mayPass && attemptsLeft > 1) owed.set(instance, answer);
      // An earlier attempt may have arrived, so to say that nothing was sent would claim too much.
      else accept((NOTHING_SENT.includes(failure?.code) && earlier.get(instance)) || interpret(run.verb, answer));
    });
    if (owed.size > 0) await pause();
  }
  return answers.sort((a, b) => byCapacityAndId(a.instance, b.instance));
}
