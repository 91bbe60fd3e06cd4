import { Failure } from '../../output/failure';
import type { Answer } from '../instance-result';
import type { ReadReply } from './schema';

/* A node's agent can be of another release than the stack's documents, or than this program. */

/** How an agent's command line, and its daemon, refuse what only a later release knows. */
const UNKNOWN_TO_AGENT = /^(unknown (option|command) |too many arguments|the request has a bad "(?!issuedAt"))/;
const UNKNOWN_TO_DOCUMENT = /^(required option .* not specified|missing required argument)/;

function upgradeAdvice(verb: string, instanceId: string, message: string): string | undefined {
  if (UNKNOWN_TO_DOCUMENT.test(message)) {
    return "the stack's documents are older than this node's agent, so upgrade cdk-ecs-hpc in the stack and deploy";
  }
  if (!UNKNOWN_TO_AGENT.test(message) || message.includes('ecs-hpc upgrade')) return undefined;
  const fix =
    verb === 'upgrade'
      ? `replace it with \`ecs-hpc retire --instance ${instanceId} --replace\``
      : `run \`ecs-hpc upgrade --instance ${instanceId}\``;
  return `this node's agent is too old for the request, so ${fix}`;
}

/** An agent can answer `done` to a request whose lease was over on arrival, or that was released at once. */
function holdsNothing(verb: string, { outcome, dryRun, reservation, partition, unreadable }: ReadReply): boolean {
  if (outcome !== 'done' || dryRun) return false;
  // What this program could not read was there all the same.
  if (unreadable?.some(({ part }) => part === 'reservation' || part === 'partition')) return false;
  if (verb === 'reserve') return !reservation || reservation.state === 'releasing';
  return verb === 'partition-assign' && !partition;
}

/** Takes a node's reply for what it means: `done` only where it is as asked, and a refusal with its fix. */
export function interpret(verb: string, answer: Answer): Answer {
  const { instance, commandId, reply } = answer;
  if (!reply) return answer;
  if (holdsNothing(verb, reply)) {
    const fix = reply.message.includes('issue time') ? "; check this machine's clock, or give a longer --for" : '';
    return { instance, commandId, failure: new Failure('reservation-ended', `${reply.message}${fix}`) };
  }
  const advice = reply.outcome === 'refused' && upgradeAdvice(verb, instance.instanceId, reply.message);
  return advice ? { instance, commandId, reply: { ...reply, message: `${reply.message}; ${advice}` } } : answer;
}
