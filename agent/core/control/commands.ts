import type { Command } from 'commander';
import { commandOf, optionOf, parseDocumentFlags } from '../../../lib/model/verbs/requests';
import type { AgentRequest, Verb } from '../../../lib/model/verbs/verb';

/** It is added if it is not there yet, so that verbs and local commands can share a group. */
export function subcommand(parent: Command, name: string): Command {
  return parent.commands.find((each) => each.name() === name) ?? parent.command(name);
}

/** The command that a verb's document calls. */
export function addVerbCommand(program: Command, verb: Verb): Command {
  const command = commandOf(verb).reduce(subcommand, program);
  for (const [name, parameter] of Object.entries(verb.parameters)) {
    const help = `${parameter.help}${parameter.isEncoded ? '; percent-encoded' : ''}`;
    if (parameter.kind === 'name') command.argument(`<${name}>`, help);
    else command.option(optionOf(name, parameter), help);
  }
  return command.description(verb.help);
}

export function requestOf(command: Command, verb: Verb): AgentRequest {
  return parseDocumentFlags(verb, { ...command.opts(), name: command.args[0] });
}
