import * as http from 'node:http';
import { createInterface } from 'node:readline';

/*
 * The client for the services on the machine: instance metadata, the ECS agent's introspection, and Docker.
 * It is built on `node:http`, since `fetch` costs 10 MiB of resident memory.
 */

const TIMEOUT_MS = 5000;
const agent = new http.Agent({ keepAlive: true, timeout: 2000 });

export interface Exchange extends http.RequestOptions {
  readonly body?: string;
  /** From now until the last byte of the reply. */
  readonly timeoutMs: number;
}

/** One request and its whole reply. */
export function exchange(
  url: URL,
  { body, timeoutMs, ...options }: Exchange,
): Promise<{ status?: number; body: string }> {
  return new Promise((resolve, reject) => {
    const fail = (error: Error) => {
      clearTimeout(timer);
      reject(error);
      request.destroy();
    };
    const request = http.request(url, options, (response) => {
      let received = '';
      response.setEncoding('utf8');
      response.on('data', (text: string) => {
        received += text;
      });
      response.on('error', fail).on('end', () => {
        clearTimeout(timer);
        resolve({ status: response.statusCode, body: received });
      });
    });
    const peer = options.socketPath ?? url;
    const timer = setTimeout(() => fail(new Error(`${peer} did not answer within ${timeoutMs} ms`)), timeoutMs);
    request.on('error', fail).end(body);
  });
}

/** The body of a 200, or nothing for a 404. */
export async function localRequest(url: URL, options: http.RequestOptions = {}): Promise<string | undefined> {
  const { status, body } = await exchange(url, { agent, timeoutMs: TIMEOUT_MS, ...options });
  if (status === 200) return body;
  if (status === 404) return undefined;
  throw new Error(`${url} answered with status ${status}`);
}

export interface LineStream extends http.RequestOptions {
  /** Only for the headers. After them, a stream is rightly silent for as long as nothing happens. */
  readonly connectTimeoutMs: number;
  /** The reply is a 200. */
  onOpen(): void;
  onLine(line: string): void;
  /** The stream has ended or broken, or could not be opened. */
  onClose(): void;
}

/** Follows a reply that has no end, on a connection of its own. Returns what closes it, without `onClose`. */
export function streamLines(url: URL, stream: LineStream): () => void {
  const { connectTimeoutMs, onOpen, onLine, onClose, ...options } = stream;
  const abandon = () => void request.destroy();
  const request = http.get(url, { ...options, agent: false }, (response) => {
    clearTimeout(connecting);
    if (response.statusCode !== 200) return abandon();
    createInterface({ input: response }).on('line', onLine).on('error', abandon);
    onOpen();
  });
  const connecting = setTimeout(abandon, connectTimeoutMs).unref();
  request.on('error', abandon).on('close', () => {
    clearTimeout(connecting);
    onClose();
  });
  return () => void request.removeAllListeners('close').destroy();
}
