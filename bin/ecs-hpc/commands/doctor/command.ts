import type { Command } from 'commander';
import { parseDuration } from '../../../../lib/model/quantities';
import { Account } from '../../aws/account';
import { findFleet } from '../../fleet/select/find-fleet';
import { Failure } from '../../output/failure';
import type { Terminal } from '../../output/terminal';
import type { Report } from '../../output/report';
import { type CommonOptions, notEmpty, parseChangeSelection, parseSelection } from '../../fleet/select/selection';
import { type Examination, examine, nodesIn, readSurroundings } from './examination';
import { about, type Finding } from './finding';
import { checkGroup } from './group-checks';
import { checkNodes } from './node-checks';
import { isQuiet, Probe } from './probe';
import { type CapacityFinding, doctorReport } from './doctor-report';

/** AWS advises allowing its reads up to five minutes. */
const DEFAULT_TIMEOUT = '5m';

interface DoctorOptions extends CommonOptions {
  readonly probe?: boolean;
  readonly timeout?: string;
}

export function addDoctorCommand(program: Command, terminal: Terminal, done: (report: Report) => void): void {
  program
    .command('doctor')
    .description('check permissions, reach, versions and scaling settings, and change nothing')
    .option('--probe', 'also reserve a little on one idle node, check what ECS makes of it, and release it')
    .option(
      '--timeout <duration>',
      `how long the probe waits for ECS's figures (default: ${DEFAULT_TIMEOUT})`,
      notEmpty,
    )
    .action(async (_, command: Command) => done(await doctor(command.optsWithGlobals(), terminal)));
}

async function doctor(options: DoctorOptions, terminal: Terminal): Promise<Report> {
  const { probe = false, timeout = DEFAULT_TIMEOUT } = options;
  const patienceMs = parseDuration(timeout);
  const selection = (probe ? parseChangeSelection : parseSelection)(options);
  const account = new Account(selection, probe ? 'grantOperate' : 'grantReadStatus');

  terminal.progress('Finding instances');
  const [fleet, surroundings] = await Promise.all([findFleet(account), readSurroundings(account)]);
  if (fleet.records.length === 0) {
    throw new Failure(
      'unknown-capacity',
      `cluster "${selection.cluster}" has no capacities; deploy an HpcCapacity first`,
    );
  }
  const findings: CapacityFinding[] = fleet.strays.flatMap(({ instance, failure }) =>
    about('membership', 'failed', [instance], failure.message),
  );
  const examinations: Examination[] = [];
  for (const record of fleet.records) {
    const targets = fleet.targets.filter((target) => target.record === record);
    if (selection.instanceIds && targets.length === 0) continue;
    terminal.progress(`Examining capacity ${record.capacity}`);
    const examination = { ...surroundings, ...(await examine(account, record, targets)) };
    examinations.push(examination);
    findings.push(...of(record.capacity, [...checkNodes(examination), ...checkGroup(examination)]));
  }
  if (probe) {
    const quiet = examinations.flatMap(nodesIn).find(isQuiet);
    findings.push(
      ...(quiet ? of(quiet.capacity, await new Probe(account, quiet, patienceMs, terminal).run()) : [NO_QUIET_NODE]),
    );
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
