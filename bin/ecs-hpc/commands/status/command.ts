import { InputError } from '../../../../lib/model/quantities';
import { shellWord } from '../../../../lib/model/shell-quoting';
import { STATUS } from '../../../../lib/model/verbs/core';
import { flagOf } from '../../../../lib/model/verbs/requests';
import { describeGroups } from '../../aws/auto-scaling-groups';
import { withDeployUnderWay } from '../../fleet/convergence/deploy-under-way';
import type { Answer } from '../../fleet/instance-result';
import { findFleet } from '../../fleet/select/find-fleet';
import { outdatedAmong } from '../../fleet/select/outdated';
import { type CommonOptions, parseSelection } from '../../fleet/select/selection';
import { INSTANCES_PER_CALL } from '../../fleet/send/reachability';
import { askStatus } from '../../fleet/send/run-document';
import { Session } from '../../fleet/session';
import { asFailure, Failure } from '../../output/failure';
import type { AddCommand, Cli } from '../cli';
import { BOOT_SECTION } from './boot-timeline';
import type { StatusDisplay, StatusSection } from './display';
import { NodeAnswers } from './node-answers';
import { readPersistedStatus } from './persisted';
import { type StatusInput, statusReport } from './status-report';
import { readWaitingTasks } from './waiting-tasks';
import { parseInterval, type Reading, watch } from './watch';

interface StatusOptions extends CommonOptions {
  /** Whether to ask the nodes. By default, only if one command reaches them all. */
  readonly nodes?: boolean;
  readonly all?: boolean;
  readonly detail?: boolean;
  readonly watch?: string | true;
}

/** What stays the same from one reading to the next. */
type Presentation = Pick<StatusInput, 'displays' | 'accountFlags'> & { readonly sections: readonly StatusSection[] };

export const addStatusCommand: AddCommand = (program, cli) => {
  const displays = cli.features.flatMap((feature) => feature.status ?? []);
  const allSections = [BOOT_SECTION, ...displays.flatMap(({ section }) => section ?? [])];
  const command = program
    .command(STATUS.name)
    .description('show what you have, what is in use, and what needs attention')
    .option('--watch [interval]', 'keep it up to date, such as every 30s (default: 5s, longer for a large fleet)')
    .option('--all', 'list every instance and every note, however many')
    .option('--detail', 'show all that is known of each instance, as --instance does')
    .option('--nodes', `ask every node (default: only if there are at most ${INSTANCES_PER_CALL})`)
    .option('--no-nodes', "ask no node, and show only ECS's figures and attributes");
  for (const { flag, help } of allSections) command.option(flagOf(flag), help);
  command.action(async () => {
    const options = command.optsWithGlobals<StatusOptions>();
    const sections = allSections.filter(({ flag }) => command.getOptionValue(flag));
    const accountFlags = (['cluster', 'region', 'profile'] as const)
      .filter((name) => program.getOptionValueSource(name) === 'cli')
      .map((name) => ` --${name} ${shellWord(options[name] ?? '')}`)
      .join('');
    const intervalMs = typeof options.watch === 'string' ? parseInterval(options.watch) : undefined;
    const read = reader(cli, options, { displays, sections, accountFlags });
    const { terminal } = cli;
    cli.done(options.watch ? await watch(terminal, read, intervalMs) : (await read()).report(terminal.style));
  });
};

function isBusy({ reply }: Answer, displays: readonly StatusDisplay[]): boolean {
  const node = reply?.status;
  if (!node) return false;
  const isConverging = node.convergence?.lacks.some(({ kind }) => kind === 'working');
  return isConverging || displays.some((display) => display.isBusy?.(node));
}

/** Checks the options, and returns what takes a reading. */
function reader(cli: Cli, options: StatusOptions, presentation: Presentation): () => Promise<Reading> {
  const [section] = presentation.sections;
  if (section && options.nodes === false) {
    throw new InputError(`only the nodes know ${section.subject}; leave --no-nodes out`);
  }
  const session = new Session(cli, parseSelection(options), 'grantReadStatus');
  const { account, selection, terminal } = session;
  const comparisons = cli.features.flatMap((feature) => feature.comparison ?? []);
  const extent = options.detail || selection.instanceIds ? 'detail' : options.all ? 'all' : 'screen';
  const nodes = new NodeAnswers(
    (targets) => askStatus(session, targets, 'Asking the nodes'),
    (answer) => isBusy(answer, presentation.displays),
  );

  return async () => {
    terminal.progress('Finding instances');
    const fleet = await withDeployUnderWay(account, await findFleet(account));
    const asksNodes = options.nodes ?? (section !== undefined || fleet.targets.length <= INSTANCES_PER_CALL);
    const isOfCapacities = !selection.instanceIds && fleet.records.length > 0;
    const [answers, groupsRead, persisted, waitingTasks] = await Promise.all([
      asksNodes ? nodes.of(fleet.targets) : undefined,
      describeGroups(account, isOfCapacities ? fleet.records.map((record) => ({ record })) : fleet.targets).catch(
        asFailure,
      ),
      readPersistedStatus(account, fleet),
      isOfCapacities ? readWaitingTasks(account, fleet, options.all) : undefined,
    ]);
    // The groups add only their sizes and a flag, which are not worth losing the rest for.
    const [groups, groupsFailure] = groupsRead instanceof Failure ? [[], groupsRead] : [groupsRead];
    const read = { fleet, answers, groups, groupsFailure, isOutdated: outdatedAmong(groups), persisted, waitingTasks };
    const input: StatusInput = { ...presentation, ...read, selection, comparisons, extent, now: Date.now() };
    return { instanceCount: fleet.targets.length, report: (style) => statusReport(input, style) };
  };
}
