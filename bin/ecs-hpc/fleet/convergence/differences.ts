import { parseClaimName } from '../../../../lib/model/claims';
import type { NodeStatus } from '../../../../lib/model/features';
import { ATTRIBUTES } from '../../../../lib/model/names';
import { toAmounts } from '../../../../lib/model/protocol';
import { formatAmounts } from '../../../../lib/model/quantities';
import { nameSome } from '../../output/words';
import { type ReadReply, whyUnlisted } from '../replies/other-releases';
import { isLeaving, type Target } from '../select/targets';

/* A service treats the nodes of a capacity as alike. This finds where they are not. */

/** What a node has, by subject, such as `v2` for `pool "weights"`. */
export type Traits = Readonly<Record<string, string>>;
type Attributes = Readonly<Record<string, string>>;

/** One respect in which nodes should agree. Each method gives nothing for a node that cannot be compared. */
export interface Comparison {
  inStatus?(node: NodeStatus, isWhole: (list: keyof NodeStatus) => boolean): Traits | undefined;
  inAttributes?(attributes: Attributes): Traits | undefined;
  /** Whether the node holds room for a reason of its own, so that its total is not to be compared. */
  isSetAside?(attributes: Attributes): boolean;
}

/** One entry of `differences` in the JSON of `status`. */
export interface Difference {
  readonly capacity: string;
  readonly subject: string;
  /** The commonest first. One with no value stands for the nodes that lack the subject. */
  readonly variants: readonly { readonly value?: string; readonly instanceIds: readonly string[] }[];
}

export const MAKE_ALIKE =
  'put the change in the stack and deploy, or make it with --capacity and --persist, so that later nodes get it too';

function reservationsComparison(features: readonly Comparison[]): Comparison {
  return {
    inStatus({ reservations, omitted }, isWhole) {
      if (!isWhole('reservations') || omitted?.some(({ part }) => part === 'reservations.merged')) return undefined;
      // A claim with an owner is that feature's to compare.
      const named = reservations.filter(({ name, state }) => state !== 'releasing' && !parseClaimName(name)?.owner);
      return Object.fromEntries(
        named.map(({ name, wanted }) => [`reservation "${name}"`, formatAmounts(toAmounts(wanted))]),
      );
    },
    inAttributes(attributes) {
      const memory = Number(attributes[ATTRIBUTES.reservedMemory]);
      const cpu = Number(attributes[ATTRIBUTES.reservedCpu]);
      if (Number.isNaN(memory + cpu) || features.some(({ isSetAside }) => isSetAside?.(attributes))) return undefined;
      return { 'what is reserved': formatAmounts({ memory, cpu }) };
    },
  };
}

function differencesAmong(capacity: string, nodes: readonly (readonly [string, Traits])[]): Difference[] {
  const subjects = [...new Set(nodes.flatMap(([, traits]) => Object.keys(traits)))].sort();
  return subjects.flatMap((subject) => {
    const values = new Set(nodes.map(([, traits]) => traits[subject]));
    const variants = [...values].map((value) => ({
      value,
      instanceIds: nodes.filter(([, traits]) => traits[subject] === value).map(([instanceId]) => instanceId),
    }));
    variants.sort((a, b) => b.instanceIds.length - a.instanceIds.length);
    return variants.length > 1 ? [{ capacity, subject, variants }] : [];
  });
}

function compare(
  targets: readonly Target[],
  features: readonly Comparison[],
  traitsOf: (target: Target, comparison: Comparison) => Traits | undefined,
): Difference[] {
  // One that is leaving lets go of what it holds, and gets no new task.
  const staying = targets.filter((target) => !isLeaving(target));
  return [...new Set(staying.map(({ record }) => record.capacity))].flatMap((capacity) =>
    [...features, reservationsComparison(features)].flatMap((comparison) => {
      const nodes = staying.flatMap((target) => {
        const traits = target.record.capacity === capacity && traitsOf(target, comparison);
        return traits ? [[target.instanceId, traits] as const] : [];
      });
      return differencesAmong(capacity, nodes);
    }),
  );
}

export function differencesInStatuses(
  answers: readonly { readonly instance: Target; readonly reply?: ReadReply }[],
  features: readonly Comparison[],
): Difference[] {
  const replies = new Map(answers.map(({ instance, reply }) => [instance, reply]));
  return compare([...replies.keys()], features, (target, { inStatus }) => {
    const reply = replies.get(target);
    if (!reply?.status || reply.status.retirement) return undefined;
    return inStatus?.(reply.status, (list) => !whyUnlisted(list, reply));
  });
}

export function differencesInAttributes(targets: readonly Target[], features: readonly Comparison[]): Difference[] {
  return compare(targets, features, ({ attributes = {} }, { inAttributes }) => inAttributes?.(attributes));
}

/** Such as `pool "weights": v2 on i-1, i-2; v1 on i-3`. */
export function describeDifference({ subject, variants }: Difference): string {
  const parts = variants.map(({ value = 'absent', instanceIds }) => `${value} on ${nameSome(instanceIds)}`);
  return `${subject}: ${parts.join('; ')}`;
}
