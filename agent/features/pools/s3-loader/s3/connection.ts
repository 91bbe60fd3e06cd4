import * as net from 'node:net';
import * as tls from 'node:tls';
import { Addresses } from './addresses';
import { LEAST_BYTES, PATIENCE_MS } from './deadline';

/*
 * Just enough HTTP/1.1 to GET a signed range. The platform's client is not used, for speed: `node:http` allocates a
 * buffer for each read and copies it once more in its parser. Here every socket of a thread reads into one buffer.
 * docs/performance.md has what that saves.
 */

const IDLE_TIMEOUT_MS = 20_000;
/** An older connection is not used again, so that a long load reaches the addresses that are found later. */
const MAX_AGE_MS = 15_000;
const MAX_TEXT_LENGTH = 64 * 1024;

/** Names are in lower case. */
export type Headers = Readonly<Record<string, string | undefined>>;

export interface SignedRequest {
  readonly secure: boolean;
  readonly host: string;
  readonly port: number;
  /** The path and the query, encoded. */
  readonly target: string;
  readonly headers: Headers;
}

export interface Download {
  readonly request: SignedRequest;
  /** Where in the object the body begins. */
  readonly start: number;
  /** No byte is passed on from a response that lacks one of these. They include `content-length`. */
  readonly expectedHeaders: Headers;
  /** How long the response may take over each `LEAST_BYTES`. */
  readonly patienceMs?: number;
}

export interface Outcome {
  /** 0 if no response came. */
  status: number;
  headers: Headers;
  /** Bytes passed on. */
  received: number;
  /** The body of a response that is not a success. */
  text: string;
  /** Why the exchange ended early. */
  broken?: string;
}

/** Must be done with `data` when it returns. */
type Sink = (data: Buffer, position: number) => void;

/** The body, once all of it has come. S3 sends errors in chunks. */
function completeText(raw: string, headers: Headers): string | undefined {
  if (headers['transfer-encoding'] !== 'chunked') {
    return raw.length >= Number(headers['content-length'] ?? 0) ? raw : undefined;
  }
  let text = '';
  for (let at = 0, end = raw.indexOf('\r\n'); end >= 0; end = raw.indexOf('\r\n', at)) {
    const size = Number.parseInt(raw.slice(at, end), 16);
    if (!(size > 0)) return text;
    text += raw.slice(end + 2, end + 2 + size);
    at = end + size + 4;
  }
  return undefined;
}

/** Reads one response, in whatever pieces it arrives. */
export class ResponseReader {
  readonly outcome: Outcome = { status: 0, headers: {}, received: 0, text: '' };
  /** The head or an error's body so far, a byte to a character. */
  private pending = '';

  constructor(
    private readonly wanted: Omit<Download, 'request'>,
    private readonly sink: Sink,
  ) {}

  get isSuccess(): boolean {
    return this.outcome.status === 200 || this.outcome.status === 206;
  }

  /** Returns true once there is no more to read. */
  take(data: Buffer): boolean {
    const body = this.outcome.status === 0 ? this.takeHead(data) : data;
    if (this.pending.length > MAX_TEXT_LENGTH) this.outcome.broken = 'the response is not one that S3 sends';
    if (this.outcome.broken) return true;
    if (!body) return false;
    return this.isSuccess ? this.takeContent(body) : this.takeError(body);
  }

  /** Returns what follows the head, once that is complete. */
  private takeHead(data: Buffer): Buffer | undefined {
    const before = this.pending.length;
    const endInData = data.indexOf('\r\n\r\n');
    this.pending += data.toString('latin1', 0, endInData < 0 ? data.length : endInData + 4);
    const end = this.pending.indexOf('\r\n\r\n');
    if (end < 0) return undefined;

    const [statusLine = '', ...lines] = this.pending.slice(0, end).split('\r\n');
    const headers: Headers = Object.fromEntries(
      lines.map((line) => [line.slice(0, line.indexOf(':')).toLowerCase(), line.slice(line.indexOf(':') + 1).trim()]),
    );
    this.pending = '';
    Object.assign(this.outcome, { headers, status: Number(/^HTTP\/1\.[01] (\d{3})/.exec(statusLine)?.[1] ?? 0) });
    if (this.outcome.status === 0) this.outcome.broken = 'the response is not HTTP';
    for (const [name, value] of this.isSuccess ? Object.entries(this.wanted.expectedHeaders) : []) {
      if (headers[name] !== value) this.outcome.broken = `the response's ${name} is ${headers[name]}, not ${value}`;
    }
    return data.subarray(end + 4 - before);
  }

  private takeContent(data: Buffer): boolean {
    const missing = Number(this.wanted.expectedHeaders['content-length']) - this.outcome.received;
    if (data.length > missing) {
      // What came before the excess is in doubt too.
      Object.assign(this.outcome, { received: 0, broken: 'the response is longer than its content-length' });
      return true;
    }
    this.sink(data, this.wanted.start + this.outcome.received);
    this.outcome.received += data.length;
    return data.length === missing;
  }

  private takeError(data: Buffer): boolean {
    this.pending += data.toString('latin1');
    const text = completeText(this.pending, this.outcome.headers);
    if (text !== undefined) this.outcome.text = Buffer.from(text, 'latin1').toString();
    return text !== undefined;
  }
}

const readBuffer = Buffer.allocUnsafeSlow(1024 * 1024);
const idle = new Set<Connection>();

const originOf = ({ secure, host, port }: SignedRequest) => `${secure} ${host} ${port}`;

let secureContext: tls.SecureContext | undefined;

/** Left to itself, Node makes a context for each connection. The first takes longest, since it reads the CAs. */
export function prepareTls(): tls.SecureContext {
  secureContext ??= tls.createSecureContext();
  return secureContext;
}

const addresses = new Map<string, Addresses>();

const lookup: net.LookupFunction = (host, _, callback) => {
  const own = addresses.get(host) ?? new Addresses(host);
  addresses.set(host, own);
  own.next().then(
    (found) => callback(null, found),
    (error) => callback(error, []),
  );
};

class Connection {
  readonly origin: string;
  private readonly socket: net.Socket;
  private readonly openedAt = performance.now();
  private exchange?: { reader: ResponseReader; resolve(outcome: Outcome): void; reject(error: unknown): void };

  constructor(request: SignedRequest) {
    const { secure, host, port } = request;
    const onread = { buffer: readBuffer, callback: (count: number) => this.onData(count) };
    const options = { host, port, lookup, autoSelectFamily: true, onread };
    this.origin = originOf(request);
    this.socket = secure
      ? tls.connect({ ...options, secureContext: prepareTls(), servername: net.isIP(host) ? '' : host })
      : net.connect(options);
    this.socket
      .setNoDelay()
      .on('timeout', () => this.close())
      .on('error', (error: NodeJS.ErrnoException) => this.close(error.message || error.code))
      .on('end', () => this.close('the connection was closed'));
  }

  get({ target, headers }: SignedRequest, reader: ResponseReader, patienceMs: number): Promise<Outcome> {
    idle.delete(this);
    this.socket.setTimeout(0);
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    this.socket.write(`GET ${target} HTTP/1.1\r\n${lines.join('')}\r\n`);
    const pacer = this.keepPace(reader.outcome, patienceMs);
    return new Promise<Outcome>((resolve, reject) => {
      this.exchange = { reader, resolve, reject };
    }).finally(() => clearInterval(pacer));
  }

  /** The socket's own timeout starts anew with every byte, so a trickle would never meet it. */
  private keepPace(outcome: Outcome, patienceMs: number): NodeJS.Timeout {
    let before = 0;
    return setInterval(() => {
      const gained = outcome.received - before;
      before = outcome.received;
      if (gained >= LEAST_BYTES) return;
      this.close(`${gained === 0 ? 'nothing' : `only ${gained} bytes`} came in ${patienceMs / 1000}s`);
    }, patienceMs);
  }

  /** Always returns true, which tells the socket to go on reading. */
  private onData(count: number): boolean {
    try {
      if (!this.exchange) this.close();
      else if (this.exchange.reader.take(readBuffer.subarray(0, count))) this.finish(this.exchange.reader);
    } catch (error) {
      this.exchange?.reject(error);
      this.close();
    }
    return true;
  }

  private finish({ isSuccess, outcome }: ResponseReader): void {
    this.exchange?.resolve(outcome);
    this.exchange = undefined;
    const isYoung = performance.now() - this.openedAt < MAX_AGE_MS;
    if (isSuccess && !outcome.broken && outcome.headers.connection !== 'close' && isYoung) {
      this.socket.setTimeout(IDLE_TIMEOUT_MS);
      idle.add(this);
    } else this.close();
  }

  private close(broken?: string): void {
    this.exchange?.resolve({ ...this.exchange.reader.outcome, broken });
    this.exchange = undefined;
    idle.delete(this);
    this.socket.destroy();
  }
}

/** Rejects only with what `sink` throws. All that goes wrong on the network is in the outcome. */
export function download({ request, patienceMs = PATIENCE_MS, ...wanted }: Download, sink: Sink): Promise<Outcome> {
  const origin = originOf(request);
  const connection = [...idle].findLast((candidate) => candidate.origin === origin) ?? new Connection(request);
  return connection.get(request, new ResponseReader(wanted, sink), patienceMs);
}
