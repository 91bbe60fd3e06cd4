import type { NodeStatus, Reply } from '../../../lib/model/features';
import { poolOfReservation } from '../../../lib/model/features/pools/spec';
import type { PoolStatus } from '../../../lib/model/features/pools/status';
import { type ReservationStatus, toAmounts, toFigures } from '../../../lib/model/protocol';
import { sum, totalOf } from '../../../lib/model/quantities';

/**
 * AWS documents Run Command's limit as 24,000 characters. The SSM agent counts bytes, and cuts an output that
 * reaches the limit (`StringPrefix` in its pluginutil.go). The line's end takes one byte more.
 */
export const MAX_REPLY_BYTES = 24_000 - 2;

/** A way to make one reply smaller, by any amount from 1 to `most`. */
interface Cut {
  readonly most: number;
  by(amount: number): Reply;
}
type Cutter = (reply: Reply) => Cut;

const fits = (reply: Reply) => Buffer.byteLength(JSON.stringify(reply)) <= MAX_REPLY_BYTES;

function noting(reply: Reply, part: string, count: number): Reply {
  const { status } = reply;
  if (!status || count === 0) return reply;
  const { omitted = [] } = status;
  const total = count + (omitted.find((it) => it.part === part)?.count ?? 0);
  return {
    ...reply,
    status: { ...status, omitted: [...omitted.filter((it) => it.part !== part), { part, count: total }] },
  };
}

/** The fields that are for people. Programs look only at whether they are there. */
const PROSE = new Set(['message', 'detail', 'failure', 'reason', 'source', 'unmet']);
const ELLIPSIS = '…';

function mapProse<T>(value: T, change: (text: string) => string, field = ''): T {
  if (typeof value === 'string') return PROSE.has(field) ? (change(value) as T) : value;
  if (Array.isArray(value)) return value.map((each) => mapProse(each, change, field)) as T;
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, mapProse(each, change, key)])) as T;
}

/** Shortens the longest texts, to no less than `length`. */
const shortenTextsTo =
  (length: number): Cutter =>
  (reply) => ({
    most: MAX_REPLY_BYTES - length,
    by(amount) {
      const limit = MAX_REPLY_BYTES - amount;
      let newlyCut = 0;
      const shorter = mapProse(reply, (text) => {
        if (text.length <= limit) return text;
        if (!text.endsWith(ELLIPSIS)) newlyCut++;
        // Half of a surrogate pair is no character.
        return text.slice(0, limit - 1).replace(/\p{Surrogate}$/u, '') + ELLIPSIS;
      });
      return noting(shorter, 'text', newlyCut);
    },
  });

/** Leaves out `candidates`, the last of them first. `without` returns the fields that change. */
const leaveOut =
  <T>(
    part: string,
    candidates: (status: NodeStatus) => readonly T[] | undefined,
    without: (status: NodeStatus, gone: ReadonlySet<T>) => Partial<NodeStatus>,
  ): Cutter =>
  (reply) => {
    const { status } = reply;
    const all = (status && candidates(status)) ?? [];
    return {
      most: all.length,
      by: (count) =>
        noting(
          { ...reply, status: status && { ...status, ...without(status, new Set(all.slice(-count))) } },
          part,
          count,
        ),
    };
  };

const except = <T>(all: readonly T[], gone: ReadonlySet<T>) => all.filter((each) => !gone.has(each));

const cpuHolders = (which: 'met' | 'unmet') =>
  leaveOut(
    'cpus.holders',
    ({ cpus }) => cpus?.holders.filter(({ unmet }) => which === (unmet ? 'unmet' : 'met')),
    ({ cpus }, gone) => ({
      cpus: cpus && { ...cpus, holders: except(cpus.holders, gone), omittedHolders: cpus.omittedHolders + gone.size },
    }),
  );

const cpuDomains = leaveOut(
  'cpus.domains',
  ({ cpus }) => cpus?.domains,
  ({ cpus }, gone) => ({ cpus: cpus && { ...cpus, domains: except(cpus.domains, gone) } }),
);

const allOfCpus = leaveOut(
  'cpus',
  ({ cpus }) => cpus && [cpus],
  () => ({ cpus: undefined }),
);

const foreignTasks = leaveOut(
  'partition.foreignTasks',
  ({ partition }) => partition?.foreignTasks,
  ({ partition }, gone) => ({
    partition: partition && { ...partition, foreignTasks: except(partition.foreignTasks, gone) },
  }),
);

const gpuWarnings = leaveOut(
  'gpu.warnings',
  ({ gpu }) => gpu?.warnings,
  ({ gpu }, gone) => ({ gpu: gpu && { ...gpu, warnings: except(gpu.warnings, gone) } }),
);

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

/** To `reserve --wait`, one that is releasing and one that is absent are the same. */
const isFollowable = ({ name, kind, state }: ReservationStatus) =>
  kind === 'live' && state !== 'releasing' && !poolOfReservation(name);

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

const unfollowedReservations = leaveOut(
  'reservations.merged',
  ({ reservations }) => reservations.filter((it) => !isFollowable(it)),
  ({ reservations }, gone) => ({ reservations: [...except(reservations, gone), ...merged([...gone])] }),
);

const newestFirst = <T extends { readonly issuedAt?: string }>(all: readonly T[] = []) =>
  all.toSorted((a, b) => (b.issuedAt ?? '').localeCompare(a.issuedAt ?? ''));

const oldestReservations = leaveOut(
  'reservations',
  ({ reservations }) => newestFirst(reservations.filter(isFollowable)),
  ({ reservations }, gone) => ({ reservations: except(reservations, gone) }),
);

const oldestPools = (part: string, isCandidate: (pool: PoolStatus) => boolean) =>
  leaveOut(
    part,
    ({ pools }) => newestFirst(pools?.filter(isCandidate)),
    ({ pools = [] }, gone) => ({ pools: except(pools, gone) }),
  );

const poolDescriptions = leaveOut(
  'pools.description',
  ({ pools }) => newestFirst(pools),
  ({ pools }, gone) => ({
    pools: pools?.map((pool) => {
      const { source, sourceVersion, writable, ipcNamespace, progress, ...essential } = pool;
      return gone.has(pool) ? essential : pool;
    }),
  }),
);

/** They hold nothing and count towards no limit. A change to a pool ends alike whether it has failed or is absent. */
const failedPools = oldestPools('pools.failed', ({ state }) => state === 'failed');

/** The least useful detail first. */
const CUTTERS: readonly Cutter[] = [
  shortenTextsTo(1000),
  cpuHolders('met'),
  reservationDetails('repeated'),
  foreignTasks,
  shortenTextsTo(300),
  gpuWarnings,
  cpuHolders('unmet'),
  cpuDomains,
  repeatedProblems,
  unfollowedReservations,
  shortenTextsTo(120),
  reservationDetails('all'),
  failedPools,
  allOfCpus,
  poolDescriptions,
  shortenTextsTo(20),
  // `--wait` follows these, and a node within its limits never loses one.
  oldestReservations,
  oldestPools('pools', () => true),
];

/** The least of the cut that fits, or else all of it. */
function leastOf({ most, by }: Cut): Reply {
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
export function fitReply(whole: Reply): Reply {
  let reply = whole;
  for (const cutter of CUTTERS) {
    if (fits(reply)) return reply;
    const cut = cutter(reply);
    if (cut.most > 0) reply = leastOf(cut);
  }
  if (fits(reply)) return reply;
  const message = `${reply.message} (the rest of the reply is too long for Run Command)`;
  return { outcome: reply.outcome, message, dryRun: reply.dryRun };
}
