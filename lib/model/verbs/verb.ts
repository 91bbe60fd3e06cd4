import type { Amounts } from '../quantities';

/*
 * A verb is something that an operator can ask of a running node. This is its one description: its SSM document, both
 * programs' flags, the request's type and validation, the grants and the release check are all derived from it.
 */

/** How one kind of value is typed, passed through a document, and recognized in a request. */
export interface ValueType<T> {
  /** What help calls it, as in `--memory <size>`. */
  readonly label: string;
  /** Reads what a person typed, and throws an `InputError` that says how to mend it. */
  parse(text: string): T;
  /** Text that `parse` reads back exactly, in the few characters that a document takes. */
  spell(value: T): string;
  accepts(value: unknown): boolean;
}

export interface Parameter<T = unknown> {
  /**
   * - `name`: the verb's argument.
   * - `value`: an option with a value.
   * - `switch`: an option without one.
   * - `words`: a command line, which the CLI takes after `--`.
   */
  readonly kind: 'name' | 'value' | 'switch' | 'words';
  readonly type: ValueType<T>;
  /** For `--help`: lower case, and no full stop. */
  readonly help: string;
  /** For the document. @default the help, as a sentence */
  readonly description?: string;
  /** The request's field. @default the parameter's own name */
  readonly field?: string;
  /** What the request holds when the parameter is left out. */
  readonly whenAbsent?: T;
  /** It is free text, and so is percent-encoded in the document. */
  readonly isEncoded?: boolean;
  /** In the document. @default 100 */
  readonly maxLength?: number;
}

/** By name in camel case: `untilIdle` is the flag `--until-idle` and the document's `UntilIdle`. */
export type Parameters = Readonly<Record<string, Parameter>>;

type FieldOf<Name, P> = P extends { readonly field: infer Field extends string } ? Field : Name;
type ValueOf<P> = P extends { readonly type: ValueType<infer T> } ? T : never;
type Always = { readonly kind: 'name' } | { readonly whenAbsent: unknown };

export type FieldsOf<P extends Parameters> = {
  readonly [Name in keyof P as P[Name] extends Always ? FieldOf<Name, P[Name]> : never]: ValueOf<P[Name]>;
} & {
  readonly [Name in keyof P as P[Name] extends Always ? never : FieldOf<Name, P[Name]>]?: ValueOf<P[Name]>;
};

/** `pool-create` is the command `pool create`, and the request `{ verb: 'pool', action: 'create' }`. */
type AddressOf<Name extends string> = Name extends `${infer Group}-${infer Action}`
  ? { readonly verb: Group; readonly action: Action }
  : { readonly verb: Name; readonly action?: string };

/** A request's fields, less its name and those that say when and how it is made. */
export type Holding = Readonly<Record<string, unknown>>;

/** Something named that `--persist` can store for a capacity. All the verbs that change it share one. */
export interface PersistedKind {
  /** Such as `pool`. It is its folder in Parameter Store, so it can never change. */
  readonly noun: string;
  /** The owner in the names of its claims. */
  readonly owner?: string;
  /** The verb that gives a node all of a holding at once. Its `growth` is the room that the holding takes. */
  readonly heldBy: string;
  readonly endedBy: string;
  /** What a holding may have besides the fields of that verb. Nodes get these with the request. */
  readonly extraFields?: readonly string[];
  /** What the capacity has after `request`; nothing if that ends it. Throws an `InputError` to refuse. */
  after(before: Holding | undefined, request: PersistedRequest): Holding | undefined;
  /** Such as `25 GiB`. */
  describe(holding: Holding): string;
}

export interface PersistedRequest extends AgentRequest, Holding {
  readonly name: string;
  readonly issuedAt: number;
}

export interface Verb<Name extends string = string, P extends Parameters = Parameters> {
  readonly name: Name;
  readonly help: string;
  /** For the document. @default the help, as a sentence */
  readonly description?: string;
  /** In the order of the document. */
  readonly parameters: P;
  /** The prop that gives a capacity its document. @default every capacity has it */
  readonly enabledBy?: string;
  /** For a verb that has the parameter `persist`. */
  readonly persistedAs?: PersistedKind;
  /** It changes nothing, so `grantReadStatus` allows it. */
  readonly isReadOnly?: boolean;
  /** How long the CLI waits for an answer: delivery, and then the longest that it takes on a node that has booted. */
  readonly patienceMs: number;
  /** What it makes a node ask of ECS, which the CLI paces a fleet by. */
  readonly ecsCost: 'none' | 'reads' | 'placeholders';
  /** The most room that it may start placeholders for. @default none */
  growth?(request: FieldsOf<P>): Amounts;
  /** Throws an `InputError` if values that are each valid cannot go together. */
  check?(request: FieldsOf<P>): void;
}

/** What the agent is asked: one line of JSON on its socket. Times are epoch milliseconds. */
export type RequestOf<V extends Verb> = V extends Verb ? AddressOf<V['name']> & FieldsOf<V['parameters']> : never;

/** A request for any verb. */
export interface AgentRequest {
  readonly verb: string;
  readonly action?: string;
}

export function defineVerb<const Name extends string, const P extends Parameters>(verb: Verb<Name, P>): Verb<Name, P> {
  return verb;
}

export const MINUTE_MS = 60_000;
