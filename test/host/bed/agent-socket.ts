import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import type { Reply } from '../../../lib/model/features';
import { NODE_PATHS } from '../../../lib/model/layout';
import type { AgentRequest } from '../../../lib/model/verbs/verb';
import type { LocalNode } from '../../sandbox';

/** Sends one request straight to the daemon. Unlike the agent's own client, it starts no process and never resends. */
export async function askOnce(node: LocalNode, request: AgentRequest): Promise<Reply | undefined> {
  const socket = connect({ path: node.path(NODE_PATHS.socket) });
  socket.write(`${JSON.stringify(request)}\n`);
  const line = await text(socket).catch(() => '');
  return line.endsWith('\n') ? JSON.parse(line) : undefined;
}
