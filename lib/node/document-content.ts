import { partitionDocuments } from '../jobs/partition-documents';
import type { DocumentVerb } from '../model/capacity-record';
import { NODE_PATHS } from '../model/layout';
import { EXIT_CODES, type Reply } from '../model/protocol';
import { formatDuration, InputError, sum } from '../model/quantities';
import { poolDocuments } from '../features/pools/documents';

/** SSM's limit, which counts the values of a run as well. */
const MAX_DOCUMENT_BYTES = 64 * 1024;
const MAX_VALUE_LENGTH = 100;
/** What a verb may take once the agent answers. An upgrade that rolls back is the longest. */
const WORK_SECONDS = 900;

/**
 * SSM pastes values into a root shell as they are. Each lands between single quotes, and these characters
 * can neither end the quotes nor start an SSM reference. The set is wider than what is valid, so that
 * an ordinary mistake reaches the agent, whose message says how to fix it.
 */
const VALUE_CHARACTERS = '[A-Za-z0-9 _.,:+/%=@-]';

export interface Parameter {
  /** `name` is the verb's argument, `value` an option that is left out when empty, `switch` an option with no value. */
  readonly kind: 'name' | 'value' | 'switch';
  readonly description: string;
  /** @default MAX_VALUE_LENGTH */
  readonly maxLength?: number;
}

const PARAMETERS = {
  Name: { kind: 'name', description: 'The name of the reservation, such as cache.' },
  Memory: { kind: 'value', description: 'All the memory to hold under this name, such as 25GiB.' },
  Cpu: { kind: 'value', description: 'All the CPU to hold under this name, such as 2vcpu or 2048.' },
  For: { kind: 'value', description: 'Release it after this long, such as 6h.' },
  UntilIdle: { kind: 'switch', description: 'Release it when the instance has no more tasks.' },
  Now: { kind: 'switch', description: 'Refuse, rather than wait, if there is no room for all of it.' },
  IssuedAt: {
    kind: 'value',
    description:
      'When the request was made, such as 2027-01-31T09:30:00Z. It keeps a late request from undoing a newer one.',
  },
  Deadline: {
    kind: 'value',
    description: "How long tasks may run on, such as 2h. The default is the stack's drainTimeout.",
  },
  Replace: { kind: 'switch', description: 'Have Auto Scaling launch another instance in its place.' },
  DryRun: { kind: 'switch', description: 'Say what would happen, and change nothing.' },
} satisfies Record<string, Parameter>;

export interface VerbDocument {
  readonly description: string;
  readonly parameters: Readonly<Record<string, Parameter>>;
}

const pick = (...names: (keyof typeof PARAMETERS)[]) =>
  Object.fromEntries(names.map((name) => [name, PARAMETERS[name]]));

const VERBS: Record<DocumentVerb, VerbDocument> = {
  status: { description: 'Report what an instance holds. Changes nothing.', parameters: {} },
  reserve: {
    description: 'Make or resize a live reservation of memory and CPU.',
    parameters: pick('Name', 'Memory', 'Cpu', 'For', 'UntilIdle', 'Now', 'IssuedAt', 'DryRun'),
  },
  release: { description: 'End a live reservation.', parameters: pick('Name', 'IssuedAt', 'DryRun') },
  retire: { description: 'Drain an instance, then terminate it.', parameters: pick('Deadline', 'Replace', 'DryRun') },
  upgrade: { description: "Move an instance to the stack's version of the agent.", parameters: pick('DryRun') },
  ...poolDocuments(pick('IssuedAt', 'DryRun')),
  ...partitionDocuments(pick('IssuedAt', 'DryRun')),
};

/** Every verb that has a document on some capacity. */
export const ALL_VERBS = Object.keys(VERBS) as readonly DocumentVerb[];

export interface DocumentSettings {
  readonly capacity: string;
  readonly startupTimeoutMs: number;
  readonly agent: { readonly source: string; readonly sha256: string; readonly build: string };
}

/** The Command document, in schema 2.2, that runs one verb of the agent. */
export function documentContent(verb: DocumentVerb, settings: DocumentSettings): object {
  const { description } = VERBS[verb];
  const parameters = Object.entries(VERBS[verb].parameters);
  const content = {
    schemaVersion: '2.2',
    description: `${description} For the instances of the ECS capacity ${settings.capacity}.`,
    ...(parameters.length > 0 && {
      parameters: Object.fromEntries(parameters.map(([name, parameter]) => [name, declaration(parameter)])),
    }),
    mainSteps: [
      {
        action: 'aws:runShellScript',
        name: verb.replaceAll('-', '_'),
        inputs: {
          // During a boot the script waits for the agent to be installed, and then the agent waits for its daemon.
          timeoutSeconds: String((2 * settings.startupTimeoutMs) / 1000 + WORK_SECONDS),
          runCommand: [...awaitAgent(settings.startupTimeoutMs), ...runAgent(verb, settings)],
        },
      },
    ],
  };
  const values = sum(parameters.map(([, { maxLength = MAX_VALUE_LENGTH }]) => maxLength));
  const bytes = Buffer.byteLength(JSON.stringify(content)) + values;
  if (bytes > MAX_DOCUMENT_BYTES) {
    throw new InputError(
      `the ${verb} document takes ${bytes} bytes, and SSM's limit is ${MAX_DOCUMENT_BYTES}; shorten the names in it`,
    );
  }
  return content;
}

function declaration({ kind, description, maxLength = MAX_VALUE_LENGTH }: Parameter): object {
  const common = { type: 'String', description };
  if (kind === 'switch') {
    // The values give the console its menu. On the instance, the SSM agent enforces only the pattern.
    return { ...common, allowedValues: ['true', 'false'], allowedPattern: '^(true|false)$', default: 'false' };
  }
  if (kind === 'name') return { ...common, allowedPattern: `^${VALUE_CHARACTERS}{1,${maxLength}}$` };
  return { ...common, allowedPattern: `^${VALUE_CHARACTERS}{0,${maxLength}}$`, default: '' };
}

/** Nothing orders the SSM agent after user data, so a command can arrive before our agent is installed. */
function awaitAgent(timeoutMs: number): string[] {
  const refuse = (problem: string) => {
    const reply: Reply = { outcome: 'refused', message: `${problem}; see ${NODE_PATHS.bootLog} on the instance` };
    return `echo '${JSON.stringify(reply)}'; exit ${EXIT_CODES.refused}`;
  };
  return [
    'PATH="$PATH:/usr/local/bin"',
    'waited=0',
    'until command -v ecs-hpc-agent >/dev/null; do',
    `  if [ -e "$ECS_HPC_ROOT${NODE_PATHS.bootFailed}" ]; then`,
    `    ${refuse('the boot failed before the agent was installed')}`,
    `  elif [ "$waited" -ge ${timeoutMs / 1000} ]; then`,
    `    ${refuse(`the agent is still not installed after ${formatDuration(timeoutMs)}`)}`,
    '  fi',
    '  sleep 1',
    '  waited=$((waited + 1))',
    'done',
  ];
}

function runAgent(verb: DocumentVerb, { agent }: DocumentSettings): string[] {
  const { parameters } = VERBS[verb];
  const ofKind = (kind: Parameter['kind']) => Object.keys(parameters).filter((name) => parameters[name]?.kind === kind);
  const option = (name: string) => `-${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
  const quoted = (name: string) => `'{{ ${name} }}'`;
  const baked = verb === 'upgrade' ? Object.entries(agent).map(([name, value]) => `--${name}='${value}'`) : [];
  return [
    ['set -- --json', ...baked].join(' '),
    // A deploy changes the documents before the agents, and an agent refuses an option that it does not know.
    ...ofKind('value').map((name) => `if [ -n ${quoted(name)} ]; then set -- "$@" ${option(name)}=${quoted(name)}; fi`),
    ...ofKind('switch').map((name) => `if [ ${quoted(name)} = true ]; then set -- "$@" ${option(name)}; fi`),
    // After `--`, a name that starts with a dash cannot pass for an option.
    [`ecs-hpc-agent ${verb.replaceAll('-', ' ')} "$@"`, ...ofKind('name').map((name) => `-- ${quoted(name)}`)].join(
      ' ',
    ),
    // No other code is passed on: to SSM some are orders, such as 194 to reboot.
    `case $? in ${EXIT_CODES.done} | ${EXIT_CODES.waiting}) exit 0 ;; *) exit ${EXIT_CODES.refused} ;; esac`,
  ];
}
