import * as fs from 'node:fs';
import * as net from 'node:net';
import { NODE_PATHS } from '../../../lib/model/layout';
import type { CoreReply } from '../../../lib/model/protocol';
import type { AgentRequest } from '../../../lib/model/verbs/verb';
import { describeError } from '../../platform/errors';
import { readIfPresent } from '../../platform/files';
import type { Host } from '../../platform/host';

/** systemd has restarted a crashed daemon within this. */
const RESTART_MS = 5000;
const RETRY_MS = 100;
/** Well above the longest that the daemon takes to answer. */
const REPLY_TIMEOUT_MS = 120_000;

export interface AskOptions {
  /** @default the spec's startup timeout while the node is booting, and otherwise five seconds */
  readonly patienceMs?: number;
}

type Attempt = { readonly reply: CoreReply } | { readonly sent: boolean; readonly error: unknown };

function exchange(socketPath: string, request: AgentRequest): Promise<Attempt> {
  return new Promise((resolve) => {
    let sent = false;
    let received = '';
    const socket = net.connect(socketPath, () => {
      sent = true;
      socket.write(`${JSON.stringify(request)}\n`);
    });
    const timer = setTimeout(() => socket.destroy(new Error('it did not reply')), REPLY_TIMEOUT_MS);
    socket.setEncoding('utf8').on('data', (text: string) => {
      received += text;
      if (!received.endsWith('\n')) return;
      resolve({ reply: JSON.parse(received) });
      socket.destroy();
    });
    socket.on('error', (error) => resolve({ sent, error }));
    socket.on('close', () => {
      clearTimeout(timer);
      resolve({ sent, error: new Error('it closed the connection') });
    });
  });
}

/** Run Command can arrive before the daemon has first started. */
function bootTimeoutMs(host: Host): number {
  if ([NODE_PATHS.gate, NODE_PATHS.bootFailed].some((file) => fs.existsSync(host.path(file)))) return 0;
  try {
    return Number(JSON.parse(textOf(host, NODE_PATHS.spec) ?? '').startupTimeoutMs) || 0;
  } catch {
    // A boot fails on such a spec, and says why.
    return 0;
  }
}

function textOf(host: Host, file: string): string | undefined {
  try {
    return readIfPresent(host.path(file))?.trim();
  } catch {
    return undefined;
  }
}

/** Sends a request to the daemon. Requests can safely be repeated, so one that was cut off is sent again. */
export async function ask(host: Host, request: AgentRequest, options: AskOptions = {}): Promise<CoreReply> {
  // Stamped here, so that a request that has to wait keeps its place in the order.
  const ordered =
    'name' in request
      ? { ...request, issuedAt: ('issuedAt' in request ? request.issuedAt : undefined) ?? Date.now() }
      : request;
  // The SSM agent sets it for a Run Command. It is only logged.
  const stamped = { ...ordered, commandId: process.env.SSM_COMMAND_ID };
  let lastHeard = performance.now();
  let sends = 0;
  for (;;) {
    const attempt = await exchange(host.path(NODE_PATHS.socket), stamped);
    if ('reply' in attempt) return attempt.reply;
    // A daemon that died while carrying out the request gets time to come back, once.
    if (attempt.sent && ++sends === 1) lastHeard = performance.now();
    const patienceMs = options.patienceMs ?? Math.max(RESTART_MS, bootTimeoutMs(host));
    if (performance.now() - lastHeard >= patienceMs)
      return unreachable(host, attempt.error, sends > 0 && request.verb !== 'status');
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

function unreachable(host: Host, error: unknown, maybeStored: boolean): CoreReply {
  const recorded = [NODE_PATHS.agentFailure, NODE_PATHS.bootFailed].map((file) => textOf(host, file));
  const cause = recorded.find(Boolean) ?? describeError(error);
  const effect = maybeStored ? '; it may have stored the change, so check status' : '';
  const fix = 'see "systemctl status ecs-hpc-agent" on the node, or its log group';
  return { outcome: 'refused', message: `the agent is not reachable (${cause})${effect}; ${fix}` };
}
