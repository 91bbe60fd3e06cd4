import type { Command } from 'commander';
import type { CoreStatus } from '../../../lib/model/protocol';
import type { Host } from '../../platform/host';
import type { RankedCut } from '../control/cuts';

/**
 * The half of a feature that the `ecs-hpc-agent` command loads. Every Run Command pays for parsing it,
 * so it must import neither zod nor the AWS SDK, however indirectly.
 */
export interface LocalModule<StatusPart extends object = object> {
  /** Adds the commands that run without the daemon, and describes the group that its verbs' commands are in. */
  addCommands?(program: Command, ports: CommandPorts): void;
  statusLines?(status: CoreStatus & StatusPart): StatusLines;
  /** How its part of a status gives way when a reply is too long for Run Command. */
  readonly cuts?: readonly RankedCut[];
  /** Its fields that are sentences for people, and so may be shortened. */
  readonly proseFields?: readonly string[];
  /** Whether its own status stands in for this claim's, so that nobody waits on the claim's entry. */
  reportsClaim?(claimName: string): boolean;
}

export interface CommandPorts {
  host(): Host;
  /** Loads the daemon's bundle, and runs one of the modules' `specCommands`. */
  runWithSpec(name: string): Promise<void>;
}

/** A status for a person, by where the lines go. */
export interface StatusLines {
  /** Before the reservations. */
  readonly summary?: readonly string[];
  /** After the reservations. */
  readonly holdings?: readonly string[];
  /** Before the problems. */
  readonly notes?: readonly string[];
  /** After the problems. */
  readonly warnings?: readonly string[];
}
