import { once } from 'node:events';
import * as fs from 'node:fs';
import * as net from 'node:net';
import * as path from 'node:path';
import * as z from 'zod/mini';
import { verbNamed } from '../../../lib/model/catalog';
import type { Reply } from '../../../lib/model/features';
import { InputError } from '../../../lib/model/quantities';
import { UPGRADE } from '../../../lib/model/verbs/core';
import { validateRequest, verbNameOf } from '../../../lib/model/verbs/requests';
import type { AgentRequest } from '../../../lib/model/verbs/verb';
import { describeError } from '../../platform/errors';
import { fitReply } from './reply-budget';

const MAX_REQUEST_LENGTH = 16 * 1024;
/** A client that has neither asked nor left by now never will. No answer takes as long. */
const CONVERSATION_MS = 5 * 60_000;

const Origin = z.object({ commandId: z.optional(z.string()) });

type Handler = (request: AgentRequest) => Promise<Reply>;

async function handleLine(line: string, handle: Handler): Promise<Reply> {
  try {
    const sent = JSON.parse(line);
    const verb = verbNamed(verbNameOf(sent));
    if (!verb || verb === UPGRADE) throw new InputError(`the request has a bad "${sent.action ? 'action' : 'verb'}"`);
    return await handle({ ...validateRequest(verb, sent), ...Origin.safeParse(sent).data });
  } catch (error) {
    if (error instanceof InputError) return { outcome: 'refused', message: error.message };
    return { outcome: 'refused', message: `cannot handle the request: ${describeError(error)}` };
  }
}

function converse(socket: net.Socket, handle: Handler): void {
  let received = '';
  const finish = (reply: Reply) => socket.end(`${JSON.stringify(fitReply(reply))}\n`);
  const timer = setTimeout(() => socket.destroy(), CONVERSATION_MS);
  socket.on('error', () => socket.destroy()).on('close', () => clearTimeout(timer));
  socket.setEncoding('utf8').on('data', function onData(text: string) {
    received += text;
    if (!received.includes('\n') && received.length <= MAX_REQUEST_LENGTH) return;
    socket.off('data', onData);
    if (received.length <= MAX_REQUEST_LENGTH) void handleLine(received, handle).then(finish);
    else finish({ outcome: 'refused', message: `the request is longer than ${MAX_REQUEST_LENGTH} characters` });
  });
}

/** Two daemons on one state would undo each other's work. A socket that nothing answers on is left over from a crash. */
export async function claimSocket(socketPath: string): Promise<void> {
  const probe = net.connect(socketPath);
  const answers = await once(probe, 'connect').then(
    () => true,
    () => false,
  );
  probe.destroy();
  if (answers) throw new Error(`another daemon is already listening on ${socketPath}`);
  fs.mkdirSync(path.dirname(socketPath), { recursive: true });
  fs.rmSync(socketPath, { force: true, recursive: true });
}

/** One line of JSON in, one line out, on a socket that only the daemon's own user can open. */
export async function serve(socketPath: string, handle: Handler): Promise<net.Server> {
  const server = net.createServer((socket) => converse(socket, handle));
  const umask = process.umask(0o177);
  server.listen(socketPath);
  process.umask(umask);
  await once(server, 'listening');
  return server;
}
