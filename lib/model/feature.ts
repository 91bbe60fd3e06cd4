import type { CoreSpec } from './spec';
import type { Verb } from './verbs/verb';

/** What the constructs, the agent and the CLI all know of a feature. `features/index.ts` lists them. */
export interface FeatureModel<SpecPart = unknown> {
  readonly verbs?: readonly Verb[];
  /** The container-instance attributes that a node of this spec has from it. They count towards ECS's ten. */
  attributeNames?(spec: CoreSpec & SpecPart): readonly string[];
  /** In words, each part of its status that may be left out to fit Run Command's output. */
  readonly omissions?: Readonly<Record<string, string>>;
}
