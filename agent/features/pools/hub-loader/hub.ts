import * as http from 'node:http';
import * as https from 'node:https';
import { redact } from '../redact';

/* One request to the Hub, with its redirects. `fetch` is not used, since it would unpack a range that a CDN compresses. */

const MAX_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];
/** For a whole answer, so that a trickle ends too. A range goes on from where it had got to. */
const ANSWER_MS = 5 * 60_000;

/** Another try would end the same way. */
export class Refusal extends Error {}

export class RateLimited extends Error {
  /** @param waitMs absent if the answer does not say */
  constructor(readonly waitMs?: number) {
    super('429 Too Many Requests');
  }
}

export interface Answer {
  /** Where the redirects ended. It may be signed, so it belongs in no message. */
  readonly url: URL;
  readonly response: http.IncomingMessage;
}

export interface HubOptions {
  readonly endpoint: string;
  readonly token?: string;
  readonly silenceMs: number;
  readonly signal: AbortSignal;
}

export class Hub {
  private readonly origin: string;

  constructor(private readonly options: HubOptions) {
    this.origin = new URL(options.endpoint).origin;
  }

  urlOf(path: string): URL {
    return new URL(this.options.endpoint + path);
  }

  /** Throws unless it ends in 200 or 206. The caller must read or destroy the response. */
  async get(first: URL, range?: string): Promise<Answer> {
    let url = first;
    for (let hop = 0; hop <= MAX_REDIRECTS; hop++) {
      const response = await this.send(url, range);
      const { statusCode: status = 0, headers } = response;
      if (status === 200 || status === 206) return { url, response };
      response.resume();
      if (!REDIRECTS.includes(status) || !headers.location) throw this.failureOf(url, response);
      url = new URL(headers.location, url);
    }
    throw new Refusal(`it was redirected more than ${MAX_REDIRECTS} times`);
  }

  private async send(url: URL, range?: string): Promise<http.IncomingMessage> {
    const { token, silenceMs, signal } = this.options;
    if (url.protocol !== 'https:' && !this.origin.startsWith(url.protocol)) {
      throw new Refusal(`it was sent on to ${url.host} without TLS`);
    }
    const headers = {
      'user-agent': 'cdk-ecs-hpc',
      'accept-encoding': 'identity',
      ...(range && { range }),
      // Every request passes here, so neither a redirect nor a page's link can take the token elsewhere.
      ...(token && url.origin === this.origin && { authorization: `Bearer ${token}` }),
    };
    return new Promise((resolve, reject) => {
      let answered: http.IncomingMessage | undefined;
      const request = (url.protocol === 'https:' ? https : http).get(url, { headers, signal, timeout: silenceMs });
      const end = (cause: string) => (answered ?? request).destroy(new Error(`${url.host} ${cause}`));
      const deadline = setTimeout(end, ANSWER_MS, 'answered too slowly');
      request
        .on('timeout', () => end(`sent nothing for ${silenceMs / 1000} s`))
        .on('close', () => clearTimeout(deadline))
        .on('error', reject)
        .on('response', (response) => {
          // Its reader gets the error. One that is only drained has no reader.
          answered = response.on('error', () => {});
          resolve(response);
        });
    });
  }

  private failureOf(url: URL, { statusCode: status = 0, headers }: http.IncomingMessage): Error {
    if (status === 429) return new RateLimited(waitOf(headers));
    const { token = '' } = this.options;
    const said = redact(String(headers['x-error-message'] ?? ''), [token]).slice(0, 300);
    const answer = `${url.host} answered ${status}${said && ` (${said})`}`;
    if (status >= 500 || status === 408) return new Error(answer);
    const advice = url.origin === this.origin && adviceOn(status, headers['x-error-code'], token !== '');
    return new Refusal(advice ? `${answer}; ${advice}` : answer);
  }
}

function adviceOn(status: number, code: unknown, hasToken: boolean): string | undefined {
  if (code === 'GatedRepo') {
    return `the repository is gated, so accept its terms on the Hub${hasToken ? " with the token's account" : ', and give the source a token'}`;
  }
  if (code === 'RevisionNotFound') return 'the repository has no such commit';
  if (code !== 'RepoNotFound' && status !== 401 && status !== 403) return undefined;
  return `check the repository's name, and ${hasToken ? 'that the token may read it' : 'give the source a token if it is private'}`;
}

/** `RateLimit` is on every answer, and is the cause only if nothing remains. */
function waitOf({ ratelimit, 'retry-after': retryAfter = '' }: http.IncomingHttpHeaders): number | undefined {
  const seconds = /;\s*r=0\s*;\s*t=(\d+)/.exec(String(ratelimit))?.[1] ?? /^\d+$/.exec(retryAfter)?.[0];
  return seconds === undefined ? undefined : Number(seconds) * 1000;
}
