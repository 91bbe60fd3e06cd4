import { Account } from '../aws/account';
import type { CallContext } from '../aws/explain-error';
import { TokenBucket } from '../aws/rate-limits';
import type { Terminal } from '../output/terminal';
import { ChangeTracker } from './change-tracker';
import type { FindReply } from './replies/schema';
import type { Selection } from './select/selection';

/** What a session needs of the program around it. */
export interface SessionContext {
  readonly terminal: Terminal;
  readonly findReply: FindReply;
}

/** What all the documents that one command sends have in common. */
export class Session {
  readonly account: Account;
  readonly terminal: Terminal;
  readonly findReply: FindReply;
  readonly tracker = new ChangeTracker();
  /** For the nodes' calls. ECS allows an account 40 writes a second, and this stays under half in any ten seconds. */
  readonly ecsWrites = new TokenBucket(48, 15);

  constructor(
    context: SessionContext,
    readonly selection: Selection,
    grant: CallContext['grant'],
  ) {
    this.account = new Account(selection, grant);
    this.terminal = context.terminal;
    this.findReply = context.findReply;
  }
}
