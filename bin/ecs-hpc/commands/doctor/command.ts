import type { Command } from 'commander';
import { parseDuration } from '../../../../lib/model/quantities';
import { withDeployUnderWay } from '../../fleet/convergence/deploy-under-way';
import { findFleet } from '../../fleet/select/find-fleet';
import { type CommonOptions, parseChangeSelection, parseSelection } from '../../fleet/select/selection';
import { Session } from '../../fleet/session';
import { Failure } from '../../output/failure';
import type { Report } from '../../output/report';
import { notEmpty } from '../arguments';
import type { Cli } from '../cli';
import { type CapacityFinding, doctorReport } from './doctor-report';
import { type Examination, examine, nodesIn, readAccountFacts } from './examination';
import { about, type Finding } from './finding';
import { checkFleetSize } from './fleet-size';
import { checkGroup } from './group-checks';
import { checkNodes } from './node-checks';
import { isQuiet, Probe } from './probe';
import { checkStack } from './stack-checks';

/** AWS advises allowing its reads up to five minutes. */
const DEFAULT_TIMEOUT = '5m';

interface DoctorOptions extends CommonOptions {
  readonly probe?: boolean;
  readonly timeout?: string;
}

export function addDoctorCommand(program: Command, cli: Cli): void {
  program
    .command('doctor')
    .description('check permissions, reach, versions, scaling, and that the nodes follow the stack, and change nothing')
    .option('--probe', 'also reserve a little on one idle node, check what ECS makes of it, and release it')
    .option(
      '--timeout <duration>',
      `how long the probe waits for ECS's figures (default: ${DEFAULT_TIMEOUT})`,
      notEmpty,
    )
    .action(async (_, command: Command) => cli.done(await doctor(cli, command.optsWithGlobals())));
}

async function doctor(cli: Cli, options: DoctorOptions): Promise<Report> {
  const { probe = false, timeout = DEFAULT_TIMEOUT } = options;
  const patienceMs = parseDuration(timeout);
  const selection = (probe ? parseChangeSelection : parseSelection)(options);
  const session = new Session(cli, selection, probe ? 'grantOperate' : 'grantReadStatus');
  const { account, terminal } = session;
  const features = cli.features.flatMap((feature) => feature.doctor ?? []);
  const comparisons = cli.features.flatMap((feature) => feature.comparison ?? []);

  terminal.progress('Finding instances');
  const [fleet, accountFacts] = await Promise.all([
    findFleet(account).then((found) => withDeployUnderWay(account, found)),
    readAccountFacts(account),
  ]);
  if (fleet.records.length === 0) {
    throw new Failure(
      'unknown-capacity',
      `cluster "${selection.cluster}" has no capacities; deploy an HpcCapacity first`,
    );
  }
  const findings: CapacityFinding[] = fleet.nonTargets.flatMap(({ instance, failure }) =>
    about('membership', 'failed', [instance], failure.message),
  );
  const examinations: Examination[] = [];
  for (const record of fleet.records) {
    const targets = fleet.targets.filter((target) => target.record === record);
    if (selection.instanceIds && targets.length === 0) continue;
    terminal.progress(`Examining capacity ${record.capacity}`);
    const examination = { ...accountFacts, ...(await examine(session, record, targets)) };
    examinations.push(examination);
    const found = [...checkNodes(examination), ...checkGroup(examination), ...checkStack(examination, comparisons)];
    findings.push(...of(record.capacity, found));
  }
  findings.push(...checkFleetSize(examinations));
  if (probe) {
    const quiet = examinations
      .flatMap(nodesIn)
      .find((it) => isQuiet(it) && !features.some(({ isInUse }) => isInUse?.(it.node)));
    findings.push(...(quiet ? of(quiet.capacity, await new Probe(session, quiet, patienceMs).run()) : [NO_QUIET_NODE]));
  }
  return doctorReport(selection.cluster, findings, probe, terminal.style);
}

const of = (capacity: string | undefined, findings: readonly Finding[]) => findings.map((it) => ({ capacity, ...it }));

const NO_QUIET_NODE: Finding = {
  check: 'probe-placeholder',
  verdict: 'failed',
  message:
    'nothing was probed: it takes a ready node with no task, live reservation or partition; start one, or wait for one',
};
