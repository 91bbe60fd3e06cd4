import { once } from 'node:events';
import * as fs from 'node:fs';
import * as net from 'node:net';
import * as path from 'node:path';
import type { CoreReply } from '../../../lib/model/protocol';
import { InputError } from '../../../lib/model/quantities';
import type { TypedValues } from '../../../lib/model/verbs/requests';
import { describeError } from '../../platform/errors';

const MAX_REQUEST_LENGTH = 16 * 1024;
/** A client that has neither asked nor left by now never will. No answer takes as long. */
const CONVERSATION_MS = 5 * 60_000;

export interface Responder {
  answer(sent: TypedValues): Promise<CoreReply>;
  /** Makes a reply short enough for Run Command. */
  fit(reply: CoreReply): CoreReply;
}

async function handleLine(line: string, responder: Responder): Promise<CoreReply> {
  try {
    return await responder.answer(JSON.parse(line));
  } catch (error) {
    if (error instanceof InputError) return { outcome: 'refused', message: error.message };
    return { outcome: 'refused', message: `cannot handle the request: ${describeError(error)}` };
  }
}

function converse(socket: net.Socket, responder: Responder): void {
  let received = '';
  const finish = (reply: CoreReply) => socket.end(`${JSON.stringify(responder.fit(reply))}\n`);
  const timer = setTimeout(() => socket.destroy(), CONVERSATION_MS);
  socket.on('error', () => socket.destroy()).on('close', () => clearTimeout(timer));
  socket.setEncoding('utf8').on('data', function onData(text: string) {
    received += text;
    if (!received.includes('\n') && received.length <= MAX_REQUEST_LENGTH) return;
    socket.off('data', onData);
    if (received.length <= MAX_REQUEST_LENGTH) void handleLine(received, responder).then(finish);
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
export async function serve(socketPath: string, responder: Responder): Promise<net.Server> {
  const server = net.createServer((socket) => converse(socket, responder));
  const umask = process.umask(0o177);
  server.listen(socketPath);
  process.umask(umask);
  await once(server, 'listening');
  return server;
}
