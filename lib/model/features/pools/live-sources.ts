import { InputError } from '../../quantities';
import { isHubUrl } from './hub-source';
import { homeOf, type LiveSource, type PoolContent } from './source';
import type { PoolDefinition, PoolsSpec } from './spec';

/*
 * IAM decides which buckets a node reads. It has no say in the Hub or in an unsigned request, and a grant to read is
 * no consent to pay. So an operator gets those only where the stack has such a source, and the node checks that.
 */

const isBeyondIam = ({ s3 = '', anonymous, requesterPays }: LiveSource) => isHubUrl(s3) || anonymous || requesterPays;

/** What a node must know of `livePools.sources`. */
export function liveSourcesOf(sources: readonly PoolContent[]): LiveSource[] | undefined {
  const listed = sources.filter(isBeyondIam);
  if (listed.length === 0) return undefined;
  return listed.map(({ s3, hub, anonymous, requesterPays }) => ({ s3, hub, anonymous, requesterPays }));
}

/** Throws unless an operator may load this. A source on the Hub gets the stack's endpoint and token. */
export function admitted(name: string, definition: PoolDefinition, spec: PoolsSpec): PoolDefinition {
  const { source } = definition;
  if (!source || !isBeyondIam(source)) return definition;
  const allowed = [
    // A standing pool keeps its own way in, where the stack has several to one repository.
    spec.standing[name]?.source,
    ...(spec.liveSources ?? []),
    ...Object.values(spec.standing).map((pool) => pool.source),
  ].find((each) => each && covers(each, source));
  if (allowed) return { ...definition, source: { ...source, hub: allowed.hub } };
  const fix = isHubUrl(source.s3 ?? '')
    ? 'a PoolSource.fromHuggingFace of that repository'
    : `a PoolSource.fromBucket of it with ${source.anonymous ? 'anonymous' : 'requesterPays'}`;
  throw new InputError(
    `the stack does not allow ${source.s3} to be read so; add ${fix} to livePools.sources, and deploy`,
  );
}

function covers({ s3: allowed = '', ...way }: LiveSource, { s3: asked = '', ...askedWay }: LiveSource): boolean {
  if (isHubUrl(asked)) return homeOf(allowed) === homeOf(asked);
  const isSameWay = !way.anonymous === !askedWay.anonymous && !way.requesterPays === !askedWay.requesterPays;
  return isSameWay && (allowed.endsWith('/') ? asked.startsWith(allowed) : asked === allowed);
}
