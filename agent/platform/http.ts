import * as http from 'node:http';

const TIMEOUT_MS = 5000;
const agent = new http.Agent({ keepAlive: true, timeout: 2000 });

export interface Exchange extends http.RequestOptions {
  readonly body?: string;
  /** From now until the last byte of the reply. */
  readonly timeoutMs: number;
}

/** One request and its whole reply. Built on `node:http`, since `fetch` costs 10 MiB of resident memory. */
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
