import { type Command, Option } from 'commander';
import { InputError } from '../../../lib/model/quantities';
import { commandOf, documentParameters, optionOf, parseRequest } from '../../../lib/model/verbs/requests';
import type { RequestOf, Verb } from '../../../lib/model/verbs/verb';
import { changeFleet } from '../fleet/change';
import { type CommonOptions, parseChangeSelection, parseSelection } from '../fleet/select/selection';
import { Session } from '../fleet/session';
import type { Report } from '../output/report';
import { notEmpty } from './arguments';
import type { Cli } from './cli';

/** Parameters that are no flag of the command: the CLI sets the issue time, and `--dry-run` is the program's. */
const SUPPLIED = ['issuedAt', 'dryRun'];

/** How a verb's command differs from what the verb's description gives. */
export interface VerbCommand<V extends Verb, Options> {
  /** @default the verb's help */
  readonly description?: string;
  /** @default the help of the verb's name parameter */
  readonly nameHelp?: string;
  /** For a parameter that means something else here than on a node. */
  readonly parameterHelp?: Partial<Record<keyof V['parameters'], string>>;
  /** Flags of the CLI alone. In help, each comes `before` that parameter of the verb, or else last. */
  readonly options?: readonly { readonly option: Option; readonly before?: keyof V['parameters'] }[];
  /** @default sends the request to every selected instance */
  run?(request: RequestOf<V>, options: CommonOptions & Options): Promise<Report>;
}

/** A session for a change, which never defaults to the whole cluster. */
export function changeSession(cli: Cli, options: CommonOptions): Session {
  return new Session(cli, parseChangeSelection(options), 'grantOperate');
}

const subcommand = (parent: Command | undefined, word?: string) => parent?.commands.find((it) => it.name() === word);

/** Adds a verb's command, with the verb's parameters as its arguments and flags. */
export function addVerbCommand<V extends Verb, Options = object>(
  program: Command,
  cli: Cli,
  verb: V,
  { description = verb.help, nameHelp, parameterHelp, options = [], run }: VerbCommand<V, Options> = {},
): void {
  const command = commandOf(verb)
    .reduce((parent, word) => subcommand(parent, word) ?? parent.command(word), program)
    .description(description);
  const addOwnOptions = (parameter?: string) => {
    for (const { option, before } of options) if (before === parameter) command.addOption(option);
  };
  const positional: string[] = [];
  for (const [name, parameter] of Object.entries(verb.parameters)) {
    addOwnOptions(name);
    if (parameter.kind === 'name') {
      command.argument(`<${name}>`, nameHelp ?? parameter.help);
      positional.push(name);
    } else if (parameter.kind === 'words') {
      command.argument(`[${name}...]`, `after --, ${parameter.help}`);
      positional.push(name);
    } else if (!SUPPLIED.includes(name)) {
      const option = new Option(optionOf(name, parameter), parameterHelp?.[name] ?? parameter.help);
      command.addOption(option.required ? option.argParser(notEmpty) : option);
    }
  }
  addOwnOptions();

  command.action(async () => {
    const flags = command.optsWithGlobals<CommonOptions & Options>();
    if (flags.dryRun && !verb.parameters.dryRun) {
      throw new InputError(`\`${commandOf(verb).join(' ')}\` has no dry run; leave --dry-run out`);
    }
    const words = Object.fromEntries(positional.map((name, index) => [name, command.processedArgs[index]]));
    const request = parseRequest(verb, { ...flags, ...words });
    // Refuses what a document cannot carry, before any call to AWS.
    documentParameters(verb, request);
    cli.done(await (run ? run(request, flags) : changeFleet(sessionFor(cli, verb, flags), { verb, request })));
  });
}

function sessionFor(cli: Cli, verb: Verb, options: CommonOptions): Session {
  return verb.isReadOnly ? new Session(cli, parseSelection(options), 'grantReadStatus') : changeSession(cli, options);
}

/** Gives each verb that has no command yet one from its description alone. */
export function addMissingVerbCommands(program: Command, cli: Cli, verbs: readonly Verb[]): void {
  for (const verb of verbs) {
    if (!commandOf(verb).reduce<Command | undefined>(subcommand, program)) addVerbCommand(program, cli, verb);
  }
  for (const group of program.commands.filter((it) => !it.description())) {
    group.description(group.commands.map((it) => it.name()).join(', '));
  }
}
