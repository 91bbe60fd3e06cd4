import { InputError, quote } from '../quantities';
import type { Parameter, RequestOf, Verb } from './verb';

/* A request's way: typed to the CLI, spelt as a document's parameters, read from the agent's flags, sent to its daemon. */

const MAX_VALUE_LENGTH = 100;

/** By parameter name, as commander gives them. */
export type TypedValues = Readonly<Record<string, unknown>>;

const capitalized = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

export const flagOf = (parameter: string) => `--${parameter.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
export const documentNameOf = capitalized;
export const maxLengthOf = ({ maxLength = MAX_VALUE_LENGTH }: Parameter) => maxLength;

/** As commander declares it, such as `--source-version <label>`. */
export function optionOf(name: string, { kind, type }: Parameter): string {
  return kind === 'switch' ? flagOf(name) : `${flagOf(name)} <${type.label}>`;
}

export function descriptionOf({ help, description }: Pick<Verb, 'help' | 'description'>): string {
  return description ?? `${capitalized(help)}.`;
}

/** The words of its command, in both programs. */
export const commandOf = ({ name }: Verb) => name.split('-');

/** The name of the verb that a request is for. */
export function verbNameOf({ verb, action }: { readonly verb?: unknown; readonly action?: unknown }): string {
  return action === undefined ? String(verb) : `${verb}-${action}`;
}

function buildRequest<V extends Verb>(verb: V, read: (name: string, parameter: Parameter) => unknown): RequestOf<V> {
  const [group, action] = commandOf(verb);
  const fields = Object.fromEntries(
    Object.entries(verb.parameters).map(([name, parameter]) => [
      parameter.field ?? name,
      read(name, parameter) ?? parameter.whenAbsent,
    ]),
  );
  verb.check?.(fields);
  return { verb: group, ...(action && { action }), ...fields } as RequestOf<V>;
}

/** Reads what a person typed. A released document passes a parameter that was left out as an empty string. */
export function parseRequest<V extends Verb>(verb: V, typed: TypedValues): RequestOf<V> {
  return buildRequest(verb, (name, { kind, type }) => {
    const given = typed[name];
    if (kind === 'name') return type.parse(String(given));
    if (kind === 'words') return Array.isArray(given) && given.length > 0 ? given : undefined;
    return typeof given === 'string' ? (given === '' ? undefined : type.parse(given)) : given;
  });
}

/** Reads the flags that a document passes to the agent. */
export function parseDocumentFlags<V extends Verb>(verb: V, flags: TypedValues): RequestOf<V> {
  const decoded = Object.entries(verb.parameters).map(([name, { kind, isEncoded }]) => {
    const given = flags[name];
    if (typeof given !== 'string' || !isEncoded) return [name, given];
    const decode = (text: string) => decodeText(name, text);
    return [name, kind === 'words' ? given.split(' ').filter(Boolean).map(decode) : decode(given)];
  });
  return parseRequest(verb, Object.fromEntries(decoded));
}

/** Checks what arrived on the agent's socket, and keeps only the verb's own fields. */
export function validateRequest<V extends Verb>(verb: V, sent: TypedValues): RequestOf<V> {
  return buildRequest(verb, (name, { kind, type, whenAbsent, field = name }) => {
    const value = sent[field];
    const isLeftOut = kind !== 'name' && (value === undefined || value === whenAbsent);
    if (isLeftOut || type.accepts(value)) return value;
    throw new InputError(`the request has a bad "${field}"`);
  });
}

/** Spelt afresh, since a document's patterns are narrower than what a person may type. */
export function documentParameters<V extends Verb>(verb: V, request: RequestOf<V>): Record<string, string> {
  const entries = Object.entries(verb.parameters).flatMap(([name, parameter]) => {
    const value = (request as TypedValues)[parameter.field ?? name];
    const isOff = parameter.kind === 'switch' && !value;
    if (value === undefined || value === parameter.whenAbsent || isOff) return [];
    return [
      [documentNameOf(name), parameter.isEncoded ? encoded(name, parameter, value) : parameter.type.spell(value)],
    ];
  });
  return Object.fromEntries(entries);
}

function encoded(name: string, parameter: Parameter, value: unknown): string {
  const words = parameter.kind === 'words' ? (value as string[]) : [parameter.type.spell(value)];
  if (words.includes('')) throw new InputError(`the ${name} has an empty word; wrap it in sh -c '…'`);
  const text = words.map(encodeText).join(' ');
  if (text.length <= maxLengthOf(parameter)) return text;
  throw new InputError(
    `${name} ${quote(words.join(' '))} takes ${text.length} characters once encoded, and Run Command takes ` +
      `${maxLengthOf(parameter)}; shorten it, or define it in the stack`,
  );
}

/** A command line may hold what its sender would not have logged, so only its length is kept. */
export function loggableRequest(verb: Verb, request: object): object {
  const entries = Object.entries(request).map(([field, value]) =>
    verb.parameters[field]?.kind === 'words' ? [`${field}Words`, value?.length] : [field, value],
  );
  return Object.fromEntries(entries);
}

/** Percent-encodes all that a document's pattern would refuse, and spaces, which part a command's words. */
export function encodeText(text: string): string {
  const encode = (byte: number) => `%${byte.toString(16).toUpperCase().padStart(2, '0')}`;
  return text.replace(/[^A-Za-z0-9_.,:+/=@-]+/g, (run) => [...new TextEncoder().encode(run)].map(encode).join(''));
}

export function decodeText(what: string, text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw new InputError(`${what} ${quote(text)} has a "%" that starts no UTF-8 escape; write a percent sign as %25`);
  }
}
