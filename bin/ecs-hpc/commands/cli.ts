import type { Command } from 'commander';
import type { NodeStatus } from '../../../lib/model/features';
import type { Comparison } from '../fleet/convergence/differences';
import type { SchemaParts } from '../fleet/replies/schema';
import type { SessionContext } from '../fleet/session';
import type { Report } from '../output/report';
import type { StatusDisplay } from './status/display';

/** What the program hands each command. */
export interface Cli extends SessionContext {
  /** The command line, as typed. */
  readonly args: readonly string[];
  readonly features: readonly CliFeature[];
  /** Takes the command's report, for the program to print. */
  done(report: Report): void;
}

export type AddCommand = (program: Command, cli: Cli) => void;

/** What a feature adds to the CLI. `features.ts` lists them. */
export interface CliFeature extends SchemaParts {
  /** Only for verbs that need more than `addMissingVerbCommands` gives them. */
  readonly addCommands?: AddCommand;
  readonly status?: StatusDisplay;
  /** What `status` and `doctor` compare between the nodes of a capacity. */
  readonly comparison?: Comparison;
  readonly doctor?: {
    /** Whether the node is set aside for someone, so that `--probe` leaves it alone. */
    isInUse?(node: NodeStatus): boolean;
  };
}
