import {
  type BootStepStatus,
  type CoreReply,
  type ReservationStatus,
  toAmounts,
  toFigures,
} from '../../../lib/model/protocol';
import { sum, totalOf } from '../../../lib/model/quantities';
import type { LocalModule } from '../modules/local-module';
import { type Cut, type Cutter, except, leaveOut, newestFirst, noting, type RankedCut } from './cuts';

/**
 * AWS documents Run Command's limit as 24,000 characters. The SSM agent counts bytes, and cuts an output that
 * reaches the limit (`StringPrefix` in its pluginutil.go). The line's end takes one byte more.
 */
export const MAX_REPLY_BYTES = 24_000 - 2;

const fits = (reply: CoreReply) => Buffer.byteLength(JSON.stringify(reply)) <= MAX_REPLY_BYTES;

/** The fields that are for people. Programs look only at whether they are there. */
const PROSE = ['message', 'detail', 'reason'];
const ELLIPSIS = '…';

function mapProse<T>(value: T, prose: ReadonlySet<string>, change: (text: string) => string, field = ''): T {
  if (typeof value === 'string') return prose.has(field) ? (change(value) as T) : value;
  if (Array.isArray(value)) return value.map((each) => mapProse(each, prose, change, field)) as T;
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, mapProse(each, prose, change, key)])) as T;
}

/** Shortens the longest texts, to no less than `length`. */
const shortenTextsTo =
  (length: number, prose: ReadonlySet<string>): Cutter =>
  (reply) => ({
    most: MAX_REPLY_BYTES - length,
    by(amount) {
      const limit = MAX_REPLY_BYTES - amount;
      let newlyCut = 0;
      const shorter = mapProse(reply, prose, (text) => {
        if (text.length <= limit) return text;
        if (!text.endsWith(ELLIPSIS)) newlyCut++;
        // Half of a surrogate pair is no character.
        return text.slice(0, limit - 1).replace(/\p{Surrogate}$/u, '') + ELLIPSIS;
      });
      return noting(shorter, 'text', newlyCut);
    },
  });

/** One cause, such as a denied call, is often the detail of every reservation. The first keeps it. */
const reservationDetails = (which: 'repeated' | 'all') =>
  leaveOut(
    'reservations.detail',
    ({ reservations }) =>
      reservations.filter(
        ({ detail }, index) =>
          detail && (which === 'all' || reservations.findIndex((it) => it.detail === detail) < index),
      ),
    ({ reservations }, gone) => ({
      reservations: reservations.map((it) => (gone.has(it) ? { ...it, detail: undefined } : it)),
    }),
  );

/** Every code stays, since scripts go by them. */
const repeatedProblems = leaveOut(
  'problems',
  ({ problems }) => problems.filter(({ code }, index) => problems.findIndex((it) => it.code === code) < index),
  ({ problems }, gone) => ({ problems: except(problems, gone) }),
);

/** Every code and kind stays, since the node's state is judged by them. */
const repeatedLacks = leaveOut(
  'convergence.lacks',
  ({ convergence }) =>
    convergence?.lacks.filter(
      ({ code, kind }, index, all) => all.findIndex((it) => it.code === code && it.kind === kind) < index,
    ),
  ({ convergence }, gone) => ({
    convergence: convergence && { ...convergence, lacks: except(convergence.lacks, gone) },
  }),
);

/** The short ones go first, since the long ones are what a timeline is read for. */
const bootSteps = leaveOut(
  'boot.steps',
  ({ boot }) => boot?.steps.toSorted((a, b) => lengthOf(b) - lengthOf(a)),
  ({ boot }, gone) => ({ boot: boot && { ...boot, steps: except(boot.steps, gone) } }),
);

const lengthOf = ({ startMs, endMs = Number.MAX_SAFE_INTEGER }: BootStepStatus) => endMs - startMs;

type ReservationTest = (reservation: ReservationStatus) => boolean;

/** One entry for each kind and state, with the sums, from which the CLI works out where a node's memory has gone. */
function merged(reservations: readonly ReservationStatus[]): ReservationStatus[] {
  const groups = new Map(reservations.map(({ kind, state }) => [`${kind} ${state}`, { kind, state }]));
  return [...groups.values()].map(({ kind, state }) => {
    const members = reservations.filter((it) => it.kind === kind && it.state === state);
    const total = (key: 'wanted' | 'held') => toFigures(totalOf(members.map((it) => toAmounts(it[key]))));
    const placeholders = sum(members.map((it) => it.placeholders));
    return {
      name: `(${members.length} more)`,
      kind,
      state,
      wanted: total('wanted'),
      held: total('held'),
      placeholders,
    };
  });
}

const unfollowedReservations = (isFollowable: ReservationTest) =>
  leaveOut(
    'reservations.merged',
    ({ reservations }) => reservations.filter((it) => !isFollowable(it)),
    ({ reservations }, gone) => ({ reservations: [...except(reservations, gone), ...merged([...gone])] }),
  );

const oldestReservations = (isFollowable: ReservationTest) =>
  leaveOut(
    'reservations',
    ({ reservations }) => newestFirst(reservations.filter(isFollowable)),
    ({ reservations }, gone) => ({ reservations: except(reservations, gone) }),
  );

/** The least useful detail first. The gaps between the ranks are for the modules' cuts. */
function coreCuts(modules: readonly LocalModule[]): RankedCut[] {
  const prose = new Set([...PROSE, ...modules.flatMap(({ proseFields = [] }) => proseFields)]);
  // To `reserve --wait`, one that is releasing and one that is absent are the same.
  const isFollowable: ReservationTest = ({ name, kind, state }) =>
    kind === 'live' && state !== 'releasing' && !modules.some((module) => module.reportsClaim?.(name));
  return [
    { rank: 5, cutter: bootSteps },
    { rank: 10, cutter: shortenTextsTo(1000, prose) },
    { rank: 30, cutter: reservationDetails('repeated') },
    { rank: 50, cutter: shortenTextsTo(300, prose) },
    { rank: 90, cutter: repeatedProblems },
    { rank: 95, cutter: repeatedLacks },
    { rank: 100, cutter: unfollowedReservations(isFollowable) },
    { rank: 110, cutter: shortenTextsTo(120, prose) },
    { rank: 120, cutter: reservationDetails('all') },
    { rank: 160, cutter: shortenTextsTo(20, prose) },
    // `--wait` follows these, and a node within its limits never loses one.
    { rank: 170, cutter: oldestReservations(isFollowable) },
  ];
}

/** The least of the cut that fits, or else all of it. */
function leastOf({ most, by }: Cut): CoreReply {
  let [tooLittle, enough] = [0, most];
  if (!fits(by(most))) return by(most);
  while (enough - tooLittle > 1) {
    const middle = Math.floor((tooLittle + enough) / 2);
    if (fits(by(middle))) enough = middle;
    else tooLittle = middle;
  }
  return by(enough);
}

/** The reply, with as little left out as lets Run Command return it whole. A status lists that under `omitted`. */
export function fitReply(whole: CoreReply, modules: readonly LocalModule[]): CoreReply {
  const cuts = [...coreCuts(modules), ...modules.flatMap(({ cuts = [] }) => cuts)];
  let reply = whole;
  for (const { cutter } of cuts.sort((a, b) => a.rank - b.rank)) {
    if (fits(reply)) return reply;
    const cut = cutter(reply);
    if (cut.most > 0) reply = leastOf(cut);
  }
  if (fits(reply)) return reply;
  const message = `${reply.message} (the rest of the reply is too long for Run Command)`;
  return { outcome: reply.outcome, message, dryRun: reply.dryRun };
}
