import { Fn, Lazy } from 'aws-cdk-lib/core';
import { REVISION_PARAMETER } from '../model/association';
import { NODE_PATHS } from '../model/layout';
import { type CoreReply, EXIT_CODES, UPGRADE_RUNNING } from '../model/protocol';
import { formatDuration, InputError, sum } from '../model/quantities';
import { APPLY, MAX_APPLY_WAIT_MS, UPGRADE } from '../model/verbs/core';
import { commandOf, descriptionOf, documentNameOf, flagOf, maxLengthOf } from '../model/verbs/requests';
import { text } from '../model/verbs/values';
import type { Parameter, Verb } from '../model/verbs/verb';

/** SSM's limit, which counts the values of a run as well. */
const MAX_DOCUMENT_BYTES = 64 * 1024;
/** What a verb may take once the agent answers. An upgrade that rolls back is the longest. */
const WORK_SECONDS = 900;
const UPGRADE_PATIENCE_SECONDS = 180;

/**
 * SSM pastes values into a root shell as they are. Each lands between single quotes, and these characters
 * can neither end the quotes nor start an SSM reference. The set is wider than what is valid, so that
 * an ordinary mistake reaches the agent, whose message says how to fix it.
 */
const VALUE_CHARACTERS = '[A-Za-z0-9 _.,:+/%=@-]';

const REVISION: Parameter = {
  kind: 'value',
  type: text('revision', /^/, String),
  help: 'has no effect',
  description: "Has no effect. The stack's association changes it so that a deploy runs the document again.",
  // It may hold the name of an image's parameter.
  maxLength: 500,
};

export interface DocumentSettings {
  readonly capacity: string;
  readonly startupTimeoutMs: number;
  readonly agent: { readonly source: string; readonly sha256: string; readonly build: string };
  /** Asked at synthesis. */
  spec(): object;
}

/** The Command document, in schema 2.2, that runs one verb of the agent. */
export function documentContent(verb: Verb, settings: DocumentSettings): object {
  const parameters = Object.entries({ ...verb.parameters, ...(verb === APPLY && { [REVISION_PARAMETER]: REVISION }) });
  const workSeconds = WORK_SECONDS + (verb === APPLY ? MAX_APPLY_WAIT_MS / 1000 : 0);
  const content = {
    schemaVersion: '2.2',
    description: `${descriptionOf(verb)} For the instances of the ECS capacity ${settings.capacity}.`,
    ...(parameters.length > 0 && {
      parameters: Object.fromEntries(
        parameters.map(([name, parameter]) => [documentNameOf(name), declaration(parameter)]),
      ),
    }),
    mainSteps: [
      {
        action: 'aws:runShellScript',
        name: commandOf(verb).join('_'),
        inputs: {
          // During a boot the script waits for the agent to be installed, and then the agent waits for its daemon.
          timeoutSeconds: String((2 * settings.startupTimeoutMs) / 1000 + workSeconds),
          runCommand: verb === APPLY ? applyScript(settings) : [...awaitAgent(settings), ...runAgent(verb, settings)],
        },
      },
    ],
  };
  const values = sum(parameters.map(([, parameter]) => maxLengthOf(parameter)));
  const bytes = Buffer.byteLength(JSON.stringify(content)) + values;
  if (bytes > MAX_DOCUMENT_BYTES) {
    throw new InputError(
      `the ${verb.name} document takes ${bytes} bytes, and SSM's limit is ${MAX_DOCUMENT_BYTES}; shorten the names in it`,
    );
  }
  return content;
}

function declaration(parameter: Parameter): object {
  const { kind } = parameter;
  const maxLength = maxLengthOf(parameter);
  const common = { type: 'String', description: descriptionOf(parameter) };
  if (kind === 'switch') {
    // The values give the console its menu. On the instance, the SSM agent enforces only the pattern.
    return { ...common, allowedValues: ['true', 'false'], allowedPattern: '^(true|false)$', default: 'false' };
  }
  if (kind === 'name') return { ...common, allowedPattern: `^${VALUE_CHARACTERS}{1,${maxLength}}$` };
  return { ...common, allowedPattern: `^${VALUE_CHARACTERS}{0,${maxLength}}$`, default: '' };
}

const AGENT_INSTALLED = {
  test: 'command -v ecs-hpc-agent >/dev/null',
  failed: 'the boot failed before the agent was installed',
  late: 'the agent is still not installed',
  exitCode: EXIT_CODES.refused as number,
};

/** A node that cannot boot says nothing about a deploy, so it must not fail the association, and the stack with it. */
const BOOTED = {
  test: `[ -e "$ECS_HPC_ROOT${NODE_PATHS.gate}" ]`,
  failed: 'this node did not finish starting up',
  late: 'this node is still starting up',
  exitCode: EXIT_CODES.done,
};

/** Nothing orders the SSM agent after user data, so a command can arrive before our agent is installed. */
function awaitAgent({ startupTimeoutMs: timeoutMs }: DocumentSettings, until = AGENT_INSTALLED): string[] {
  const refuse = (problem: string) => {
    const reply: CoreReply = { outcome: 'refused', message: `${problem}; see ${NODE_PATHS.bootLog} on the instance` };
    return `echo '${JSON.stringify(reply)}'; exit ${until.exitCode}`;
  };
  return [
    'PATH="$PATH:/usr/local/bin"',
    'waited=0',
    `until ${until.test}; do`,
    `  if [ -e "$ECS_HPC_ROOT${NODE_PATHS.bootFailed}" ]; then`,
    `    ${refuse(until.failed)}`,
    `  elif [ "$waited" -ge ${timeoutMs / 1000} ]; then`,
    `    ${refuse(`${until.late} after ${formatDuration(timeoutMs)}`)}`,
    '  fi',
    '  sleep 1',
    '  waited=$((waited + 1))',
    'done',
  ];
}

const buildFlags = ({ agent }: DocumentSettings) =>
  Object.entries(agent).map(([name, value]) => `--${name}='${value}'`);

/**
 * The spec is part of the document, and no parameter, since whoever could choose it could run anything as root.
 * The upgrade is a command of its own, because the agent that is there may know no `apply`.
 */
function applyScript(settings: DocumentSettings): string[] {
  const spec = Fn.base64(Lazy.uncachedString({ produce: () => JSON.stringify(settings.spec()) }));
  const upgrade = ['ecs-hpc-agent upgrade --json', ...buildFlags(settings)].join(' ');
  const installed = `"$(readlink "$ECS_HPC_ROOT${NODE_PATHS.install}/current")"`;
  return [
    ...awaitAgent(settings, BOOTED),
    'waited=0',
    `until [ ${installed} = 'versions/${settings.agent.build}' ]; do`,
    `  if [ '{{ DryRun }}' = true ]; then ${upgrade} --dry-run && exit 0; exit ${EXIT_CODES.refused}; fi`,
    `  reply=$(${upgrade}) && break`,
    // An operator may be upgrading the node at this moment, which must not fail the deploy.
    `  case $reply in *'${UPGRADE_RUNNING}'*) [ "$waited" -lt ${UPGRADE_PATIENCE_SECONDS} ] ;; *) false ;; esac ||`,
    `    { printf '%s\\n' "$reply"; exit ${EXIT_CODES.refused}; }`,
    '  sleep 2',
    '  waited=$((waited + 2))',
    'done',
    ...runAgent(APPLY, settings, [`--spec='${spec}'`]),
  ];
}

function runAgent(
  verb: Verb,
  settings: DocumentSettings,
  baked = verb === UPGRADE ? buildFlags(settings) : [],
): string[] {
  const ofKind = (...kinds: Parameter['kind'][]) =>
    Object.entries(verb.parameters).flatMap(([name, { kind }]) => (kinds.includes(kind) ? [name] : []));
  const quoted = (name: string) => `'{{ ${documentNameOf(name)} }}'`;
  return [
    ['set -- --json', ...baked].join(' '),
    // A deploy changes the documents before the agents, and an agent refuses an option that it does not know.
    ...ofKind('value', 'words').map(
      (name) => `if [ -n ${quoted(name)} ]; then set -- "$@" ${flagOf(name)}=${quoted(name)}; fi`,
    ),
    ...ofKind('switch').map((name) => `if [ ${quoted(name)} = true ]; then set -- "$@" ${flagOf(name)}; fi`),
    // After `--`, a name that starts with a dash cannot pass for an option.
    [`ecs-hpc-agent ${commandOf(verb).join(' ')} "$@"`, ...ofKind('name').map((name) => `-- ${quoted(name)}`)].join(
      ' ',
    ),
    // No other code is passed on: to SSM some are orders, such as 194 to reboot.
    `case $? in ${EXIT_CODES.done} | ${EXIT_CODES.waiting}) exit 0 ;; *) exit ${EXIT_CODES.refused} ;; esac`,
  ];
}
