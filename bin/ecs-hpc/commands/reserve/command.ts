import { Option } from 'commander';
import { InputError } from '../../../../lib/model/quantities';
import { RESERVE, type ReserveRequest } from '../../../../lib/model/verbs/core';
import { changeOrPersist } from '../../fleet/persist';
import type { CommonOptions } from '../../fleet/select/selection';
import type { Report } from '../../output/report';
import type { AddCommand, Cli } from '../cli';
import { addVerbCommand, changeSession } from '../verb-command';
import { holdsNoReservation, untilHeld } from './following';

interface ReserveOptions extends CommonOptions {
  readonly wait?: boolean;
}

export const addReserveCommand: AddCommand = (program, cli) =>
  addVerbCommand(program, cli, RESERVE, {
    nameHelp: 'what to call the reservation',
    options: [{ option: new Option('--wait', 'stay until it is held everywhere'), before: 'now' }],
    run: (request, options: ReserveOptions) => reserve(cli, request, options),
  });

function reserve(cli: Cli, request: ReserveRequest, options: ReserveOptions): Promise<Report> {
  const { name, now, dryRun } = request;
  if (options.wait && now) {
    throw new InputError('--wait stays until there is room and --now refuses when there is none; give only one');
  }
  return changeOrPersist(changeSession(cli, options), {
    verb: RESERVE,
    request,
    activity: `Reserving "${name}"`,
    holdsNothing: holdsNoReservation,
    follow: (issuedAt) => (options.wait && !dryRun ? untilHeld({ name, issuedAt }, cli.terminal) : undefined),
  });
}
