import { UPGRADE } from '../../../../lib/model/verbs/core';
import type { Verb } from '../../../../lib/model/verbs/verb';
import { Failure } from '../../output/failure';
import type { Answer } from '../instance-result';
import type { ReadReply } from './other-releases';

/* A node's agent can be of another release than the stack's documents, or than this program. */

/** How an agent's command line, and its daemon, refuse what only a later release knows. */
const UNKNOWN_TO_AGENT = /^(unknown (option|command) |too many arguments|the request has a bad "(?!issuedAt"))/;
const UNKNOWN_TO_DOCUMENT = /^(required option .* not specified|missing required argument)/;

function upgradeAdvice(verb: Verb, instanceId: string, message: string): string | undefined {
  if (UNKNOWN_TO_DOCUMENT.test(message)) {
    return "the stack's documents are older than this node's agent, so upgrade cdk-ecs-hpc in the stack and deploy";
  }
  if (!UNKNOWN_TO_AGENT.test(message) || message.includes('ecs-hpc upgrade')) return undefined;
  const fix =
    verb.name === UPGRADE.name
      ? `replace it with \`ecs-hpc retire --instance ${instanceId} --replace\``
      : `run \`ecs-hpc upgrade --instance ${instanceId}\``;
  return `this node's agent is too old for the request, so ${fix}`;
}

/** Takes a node's reply for what it means: `done` only where it is as asked, and a refusal with its fix. */
export function interpret(verb: Verb, answer: Answer, holdsNothing?: (reply: ReadReply) => boolean): Answer {
  const { instance, commandId, reply } = answer;
  if (!reply) return answer;
  if (reply.outcome === 'done' && !reply.dryRun && holdsNothing?.(reply)) {
    const fix = reply.message.includes('issue time') ? "; check this machine's clock, or give a longer --for" : '';
    return { instance, commandId, failure: new Failure('reservation-ended', `${reply.message}${fix}`) };
  }
  const advice = reply.outcome === 'refused' && upgradeAdvice(verb, instance.instanceId, reply.message);
  return advice ? { instance, commandId, reply: { ...reply, message: `${reply.message}; ${advice}` } } : answer;
}
