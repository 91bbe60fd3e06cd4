import { InputError } from '../../../lib/model/quantities';
import { commandOf, type TypedValues, validateRequest, verbNameOf } from '../../../lib/model/verbs/requests';
import type { RequestOf, Verb } from '../../../lib/model/verbs/verb';
import { answered, type Handler, NotStoredError, refused, type Submission } from './submission';

/** Takes each request to the handler of its verb, and turns what the handler throws into a refusal. */
export class Router {
  constructor(private readonly handlers: readonly Handler[]) {}

  /** Checks what arrived on the socket against its verb's description. */
  validate(sent: TypedValues): RequestOf<Verb> {
    return validateRequest(this.handlerOf(sent).verb, sent);
  }

  /** A handler that awaits nothing has decided and stored by the time this returns. */
  submit(request: RequestOf<Verb>): Submission | Promise<Submission> {
    const handler = this.handlerOf(request);
    const refusal = (error: unknown) => {
      if (error instanceof NotStoredError) return answered(refused(error.message));
      if (!(error instanceof InputError)) throw error;
      const dryRun = typeof request.dryRun === 'boolean' ? request.dryRun : undefined;
      return answered({ ...refused(error.message), dryRun, ...handler.refusalFields?.() });
    };
    try {
      const submission = handler.submit(request);
      return submission instanceof Promise ? submission.catch(refusal) : submission;
    } catch (error) {
      return refusal(error);
    }
  }

  private handlerOf(request: TypedValues): Handler {
    const ofGroup = this.handlers.filter(({ verb }) => commandOf(verb)[0] === request.verb);
    const handler = ofGroup.find(({ verb }) => verb.name === verbNameOf(request));
    if (handler) return handler;
    throw new InputError(`the request has a bad "${ofGroup.length > 0 ? 'action' : 'verb'}"`);
  }
}
