import { execFileSync } from 'node:child_process';
import { ALL_VERBS } from '../lib/model/catalog';
import { NODE_PATHS } from '../lib/model/layout';
import { documentContent } from '../lib/node/document-content';

interface Parameter {
  readonly type: string;
  readonly default?: string;
  readonly allowedValues?: readonly string[];
  readonly allowedPattern?: string;
}

/** The parameters of each document, by verb and name. */
export type Documents = Record<string, Record<string, Parameter>>;

export interface Content {
  readonly parameters?: Documents[string];
  readonly mainSteps: readonly { readonly inputs: { readonly runCommand: readonly string[] } }[];
}
/** By verb. */
export type Contents = Record<string, Content>;

const ANY_SETTINGS = {
  capacity: 'any',
  startupTimeoutMs: 60_000,
  agent: { source: 'SOURCE', sha256: 'SHA256', build: 'BUILD' },
  spec: () => ({}),
};

const mapValues = <From, To>(all: Record<string, From>, change: (each: From) => To) =>
  Object.fromEntries(Object.entries(all).map(([key, each]) => [key, change(each)]));

export function currentContents(): Contents {
  return Object.fromEntries(ALL_VERBS.map((verb) => [verb.name, documentContent(verb, ANY_SETTINGS) as Content]));
}

export function parametersOf(contents: Contents): Documents {
  const declared = mapValues(contents, ({ parameters = {} }) => parameters);
  return JSON.parse(JSON.stringify(declared, (key, value) => (key === 'description' ? undefined : value)));
}

/** What would refuse, or change the meaning of, a `send-command` that works today. */
export function breakingParameterChanges(released: Documents, current: Documents): string[] {
  return Object.entries(released).flatMap(([verb, before]) => {
    const now = current[verb];
    if (!now) return [`the ${verb} document is gone`];
    return Object.keys({ ...before, ...now }).flatMap((name) => {
      const problem = parameterBreak(before[name], now[name]);
      return problem ? [`${name} of the ${verb} document ${problem}`] : [];
    });
  });
}

function parameterBreak(before: Parameter | undefined, now: Parameter | undefined): string | undefined {
  if (!now) return 'is gone';
  if (!before) return now.default === undefined ? 'is new and has no default' : undefined;
  if (now.type !== before.type) return 'has another type';
  if (before.default !== undefined && now.default !== before.default) return 'has another default';
  const allowsAll = before.allowedValues?.every((value) => now.allowedValues?.includes(value));
  if (now.allowedValues && !allowsAll) return 'allows fewer values';
  const { allowedPattern: pattern } = now;
  if (!pattern || pattern === before.allowedPattern) return undefined;
  // Whether one pattern covers another cannot be told here. To widen one, edit the record in the same commit.
  return before.allowedValues?.every((value) => new RegExp(pattern).test(value)) ? undefined : 'has another pattern';
}

/** Runs a document's script, with values for the parameters in `given` and defaults for the rest. */
function agentArguments({ parameters = {}, mainSteps }: Content, given: readonly string[]): string[] {
  const pasted = (name: string) => {
    const { allowedValues, default: usual } = parameters[name] ?? {};
    if (usual !== undefined && !given.includes(name)) return usual;
    return allowedValues?.find((value) => value !== usual) ?? name.toUpperCase();
  };
  const script = mainSteps
    .flatMap(({ inputs }) => inputs.runCommand)
    .join('\n')
    .replace(/\{\{ *(\w+) *\}\}/g, (_, name) => pasted(name))
    .replace(/\$\{Token\[.*?\]\}/g, 'TOKEN')
    // The node has booted, and has the stack's build.
    .replaceAll(`$ECS_HPC_ROOT${NODE_PATHS.gate}`, '/')
    .replaceAll('ecs-hpc-agent', 'agent');
  const standIn = `agent() { printf '%s\\n' "$@"; }; readlink() { echo versions/${ANY_SETTINGS.agent.build}; }`;
  return execFileSync('sh', ['-c', `${standIn}\n${script}`], { encoding: 'utf8' })
    .split('\n')
    .slice(0, -1);
}

/** What each document passes to the agent when every parameter is given, by verb. */
export type Commands = Record<string, string>;

export function commandsOf(contents: Contents): Commands {
  return mapValues(contents, (content) => agentArguments(content, Object.keys(content.parameters ?? {})).join(' '));
}

/** What would make a released agent refuse, or misread, a `send-command` that works today. */
export function breakingCommandChanges(documents: Documents, commands: Commands, current: Contents): string[] {
  return Object.entries(current).flatMap(([verb, content]) => {
    const empty = agentArguments(content, []).filter((word) => word === '' || word.endsWith('='));
    if (empty.length > 0) return empty.map((word) => `the ${verb} document passes "${word}" when it has no value`);
    const before = commands[verb]?.split(' ');
    if (!before) return [];
    const now = agentArguments(content, Object.keys(documents[verb] ?? {}));
    return [
      ...now
        .filter((word) => !before.includes(word))
        .map((word) => `the ${verb} document passes "${word}", which released agents do not expect`),
      ...before.filter((word) => !now.includes(word)).map((word) => `the ${verb} document does not pass "${word}"`),
    ];
  });
}
