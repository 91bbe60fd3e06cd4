import { InputError } from '../../../../lib/model/quantities';
import { STATUS } from '../../../../lib/model/verbs/core';
import { flagOf } from '../../../../lib/model/verbs/requests';
import { describeGroups } from '../../aws/auto-scaling-groups';
import { withDeployUnderWay } from '../../fleet/convergence/deploy-under-way';
import { findFleet } from '../../fleet/select/find-fleet';
import { outdatedAmong } from '../../fleet/select/outdated';
import { type CommonOptions, parseSelection } from '../../fleet/select/selection';
import { INSTANCES_PER_CALL } from '../../fleet/send/reachability';
import { askStatus } from '../../fleet/send/run-document';
import { Session } from '../../fleet/session';
import type { Report } from '../../output/report';
import type { AddCommand, Cli } from '../cli';
import { BOOT_SECTION } from './boot-timeline';
import type { StatusDisplay, StatusSection } from './display';
import { readPersistedStatus } from './persisted';
import { statusReport } from './status-report';

interface StatusOptions extends CommonOptions {
  /** Whether to ask the nodes. By default, only if one command reaches them all. */
  readonly nodes?: boolean;
}

export const addStatusCommand: AddCommand = (program, cli) => {
  const displays = cli.features.flatMap((feature) => feature.status ?? []);
  const sections = [BOOT_SECTION, ...displays.flatMap(({ section }) => section ?? [])];
  const command = program
    .command(STATUS.name)
    .description("show ECS's figures for each instance beside the node's own report")
    .option('--nodes', `ask every node (default: only if there are at most ${INSTANCES_PER_CALL})`)
    .option('--no-nodes', "ask no node, and show only ECS's figures and attributes");
  for (const { flag, help } of sections) command.option(flagOf(flag), help);
  command.action(async () => {
    const asked = sections.filter(({ flag }) => command.getOptionValue(flag));
    cli.done(await status(cli, command.optsWithGlobals(), displays, asked));
  });
};

async function status(
  cli: Cli,
  options: StatusOptions,
  displays: readonly StatusDisplay[],
  sections: readonly StatusSection[],
): Promise<Report> {
  const [section] = sections;
  if (section && options.nodes === false) {
    throw new InputError(`only the nodes know ${section.subject}; leave --no-nodes out`);
  }
  const session = new Session(cli, parseSelection(options), 'grantReadStatus');
  const { account, selection, terminal } = session;

  terminal.progress('Finding instances');
  const fleet = await withDeployUnderWay(account, await findFleet(account));
  const asksNodes = options.nodes ?? (section !== undefined || fleet.targets.length <= INSTANCES_PER_CALL);
  const [answers, groups, persisted] = await Promise.all([
    asksNodes ? askStatus(session, fleet.targets, 'Asking the nodes') : undefined,
    // The groups only add a flag, which is not worth losing the rest for. `doctor` says why they cannot be read.
    describeGroups(account, fleet.targets).catch(() => []),
    readPersistedStatus(account, fleet),
  ]);
  const isOutdated = outdatedAmong(groups);
  const comparisons = cli.features.flatMap((feature) => feature.comparison ?? []);
  return statusReport(
    { selection, fleet, answers, isOutdated, persisted, now: Date.now(), displays, comparisons, sections },
    terminal.style,
  );
}
