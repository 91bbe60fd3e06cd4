import * as fs from 'node:fs';
import * as path from 'node:path';
import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import { Lazy, Stack } from 'aws-cdk-lib/core';
import type { Construct } from 'constructs';
import type { NodeSpec } from '../../model/features';
import { NODE_PATHS } from '../../model/layout';
import { InputError, quote } from '../../model/quantities';
import type { CoreSpec } from '../../model/spec';
import { validateAs, warn } from '../../private/validation';
import { compact } from './compact';
import { asDeployed } from './text';

/** EC2's limit, before base64 encoding. */
export const MAX_USER_DATA_BYTES = 16_384;

const INSTALL_FILES = path.join(__dirname, '../../../bundle/agent/install');
const UNITS = '/etc/systemd/system';
const RUN = path.posix.dirname(NODE_PATHS.gate);
/** Removed when user data is seen to fail. Unlike writing a file, that works on a full disk. */
const USER_DATA_OK = '/var/lib/ecs-hpc/user-data-ok';
const SET_UP_END = 'HPC_SET_UP';
/** Short, like all that we write here: each byte is one that the user's own commands cannot have. */
const FILE_END = 'END';
/** The first and the last of the agent's lines. */
const MARK_FAILURE = `[ "$exitCode" = 0 ] || rm -f ${USER_DATA_OK}`;
const REOPEN_EXIT_TRAP = 'function exitTrapRest(){';

const USE_LINUX = 'use ec2.UserData.forLinux(), alone or as the default part of an ec2.MultipartUserData';

export interface InstallOptions {
  /** The whole spec, with the features' parts. Asked again at synthesis. Its strings may be tokens. */
  readonly spec: () => CoreSpec;
  /** The `s3://` URL of the agent's archive. */
  readonly source: string;
  readonly sha256: string;
  /** More commands to run before the user's own. */
  readonly commands?: readonly string[];
  /** The ECS settings that come from props, of which the agent gets a copy. Asked at synthesis. */
  readonly ecsSettings?: () => readonly string[];
  /** More files of `agent/install` to install as systemd drop-ins of `ecs.service`. */
  readonly ecsDropIns?: readonly string[];
}

/** Makes `userData` install the agent and hold ECS back until the node is ready. */
export function installAgent(scope: Construct, userData: ec2.UserData, options: InstallOptions): void {
  const deployed = () => asDeployed(Stack.of(scope).resolve(userData.render()));
  if (deployed().text.includes(SET_UP_END)) {
    throw new InputError(
      'the user data already installs the agent; give each group its own, and one NodeAgent',
      'already-defined',
    );
  }

  let isLean = false;
  const spec = () => (isLean ? leanSpec(options.spec()) : options.spec());
  const ecsSettings = () => (isLean ? [] : (options.ecsSettings?.() ?? []));
  const commands = beforeAllCommands(setUp({ ...options, spec, ecsSettings }, () => isLean));
  try {
    userData.addOnExitCommands(MARK_FAILURE, ...commands);
  } catch {
    throw new InputError(
      `the user data is custom, or multipart with no default part, and cannot be extended; ${USE_LINUX}`,
      'unusable-user-data',
    );
  }
  checkRunsAsScript(deployed().text);

  validateAs(scope, 'unusable-user-data', () => {
    isLean = false;
    const { bytes } = deployed();
    if (bytes <= MAX_USER_DATA_BYTES) return [];
    const excess = `the user data may reach ${bytes} bytes with the agent's lines, and EC2 allows ${MAX_USER_DATA_BYTES}`;
    const fix = 'move long scripts to an S3 asset, with addS3DownloadCommand and addExecuteFileCommand';
    isLean = true;
    if (deployed().bytes > MAX_USER_DATA_BYTES) return [`${excess}; ${fix}`];
    const cost =
      'so part of the spec is left out: a new instance holds no persisted change and does not leave when idle ' +
      "until the stack's association or ecs-hpc apply has reached it, and it boots a few seconds slower";
    warn(scope, 'userDataNearlyFull', `${excess}, ${cost}; ${fix}`);
    return [];
  });
}

/** Without what a node can do without until the `apply` document reaches it, so that an app that once fitted still does. */
function leanSpec({ stack, attributes, leaving, persistedPath, images, neuron, ...rest }: NodeSpec): CoreSpec {
  return rest;
}

/**
 * On-exit commands that run `commands` ahead of the user's own, so that the gate and the deadline are in place
 * whatever those go on to do. `UserData` cannot prepend, but it renders its exit function at the top of the script.
 * So this closes that function, and opens another for the on-exit commands that are added later.
 */
function beforeAllCommands(commands: string[]): string[] {
  return ['exitTrapRest', '}', ...commands, REOPEN_EXIT_TRAP, ':'];
}

/** What is the user's own in `json`, which holds the user data as a string. The rest changes with each release. */
export function withoutAgentLines(json: string): string {
  const start = json.indexOf(JSON.stringify(MARK_FAILURE).slice(1, -1));
  const end = json.indexOf(REOPEN_EXIT_TRAP, start);
  return start < 0 || end < 0 ? json : json.slice(0, start) + json.slice(end);
}

function checkRunsAsScript(text: string): void {
  const beforeOurs = text.slice(0, text.indexOf(SET_UP_END));
  const [, contentType, shebang] =
    [...beforeOurs.matchAll(/(?:^Content-Type: (.*)\n.*\n\n)?^(.*)\nfunction exitTrap\(\)\{$/gm)].pop() ?? [];
  if (shebang === undefined)
    throw new InputError(`the user data is not a Linux shell script; ${USE_LINUX}`, 'unusable-user-data');
  if (!/^#!.*\b(ba)?sh\b/.test(shebang)) {
    throw new InputError(
      `the user data starts with ${quote(shebang)}, but the agent's lines need "#!/bin/bash"`,
      'unusable-user-data',
    );
  }
  if (contentType !== undefined && !/^text\/x-shellscript(;|$)/.test(contentType)) {
    throw new InputError(
      `the user data's default part is ${quote(contentType)}; make it ec2.MultipartBody.SHELL_SCRIPT`,
      'unusable-user-data',
    );
  }
}

/** Runs in a shell of its own, which neither takes the user's options nor changes them. */
function setUp(options: InstallOptions, isLean: () => boolean): string[] {
  const { source, sha256, commands = [], ecsDropIns = [] } = options;
  const spec = options.spec();
  const startupTimeout = `${Math.ceil(spec.startupTimeoutMs / 1000)}s`;
  const settings = assignments({
    AWS_REGION: spec.region,
    AGENT_SOURCE: source,
    AGENT_SHA256: sha256,
    LOG_GROUP: spec.logGroup,
    STARTUP_TIMEOUT: startupTimeout,
    ON_STARTUP_FAILURE: spec.onStartupFailure,
  });
  const file = (folder: string, name: string) =>
    writeFile(`${folder}/${name}`, readCompact(name).replace('{{startupTimeout}}', startupTimeout));
  const [script, leanScript] = [readCompact('boot.sh'), readCompact('boot.sh', { isLean: true })];
  const copyOfSettings = () => {
    const lines = options.ecsSettings?.() ?? [];
    return lines.length > 0 ? [writeFile(NODE_PATHS.stackEcsConfig, lines.join('\n'))] : [];
  };
  const folders = [NODE_PATHS.spec, NODE_PATHS.state, NODE_PATHS.bootLog].map((each) => path.posix.dirname(each));

  return [
    `if ! bash -e <<'${SET_UP_END}'`,
    // The files that report a failed boot go to /run first, since that works on a full disk.
    `mkdir -p ${RUN}`,
    writeFile(`${RUN}/boot.env`, settings),
    file(RUN, 'give-up.sh'),
    `mkdir -p ${folders.join(' ')} ${NODE_PATHS.install} ${UNITS}/ecs.service.d`,
    `cp ${RUN}/boot.env ${NODE_PATHS.bootSettings}`,
    `cp ${RUN}/give-up.sh ${NODE_PATHS.install}`,
    writeFile(NODE_PATHS.spec, Lazy.uncachedString({ produce: () => JSON.stringify(options.spec()) })),
    writeFile(
      `${NODE_PATHS.install}/boot.sh`,
      Lazy.uncachedString({ produce: () => (isLean() ? leanScript : script) }),
    ),
    file(NODE_PATHS.install, 'fetch-agent.sh'),
    ...['boot.service', 'deadline.timer', 'give-up.service', 'agent.service'].map((name) =>
      file(UNITS, `ecs-hpc-${name}`),
    ),
    ...['ecs-gate.conf', ...ecsDropIns].map((name) => file(`${UNITS}/ecs.service.d`, name)),
    `ln -sf ${NODE_PATHS.install}/current/install/launch.sh /usr/local/bin/ecs-hpc-agent`,
    Lazy.uncachedString({ produce: () => [...commands, ...copyOfSettings(), `touch ${USER_DATA_OK}`].join('\n') }),
    'systemctl daemon-reload',
    // The unit waits for user data to end, so waiting for the unit would never end.
    'systemctl start --no-block ecs-hpc-boot',
    SET_UP_END,
    'then',
    // The gate may be missing. This cancels the start that is queued for ECS, and those of later boots.
    'set +e -a',
    'systemctl disable --now --no-reload ecs',
    `. ${RUN}/boot.env && bash ${RUN}/give-up.sh "failed while writing its files: $(df -h /etc /opt /var)" ||`,
    'systemctl poweroff',
    'exit 1',
    'fi',
  ];
}

function writeFile(target: string, content: string): string {
  return `cat >${target} <<'${FILE_END}'\n${content}\n${FILE_END}`;
}

/** Lines that mean the same to a shell and to systemd's `EnvironmentFile`. */
function assignments(values: Record<string, string>): string {
  return Object.entries(values)
    .map(([name, value]) => {
      if (/['\r\n]/.test(value)) throw new InputError(`${quote(value)} cannot have a single quote or a line break`);
      return `${name}='${value}'`;
    })
    .join('\n');
}

function readCompact(name: string, options?: { readonly isLean: boolean }): string {
  return compact(fs.readFileSync(path.join(INSTALL_FILES, name), 'utf8'), options);
}
