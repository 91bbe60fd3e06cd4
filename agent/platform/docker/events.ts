import * as http from 'node:http';
import { createInterface } from 'node:readline';

const RECONNECT_MS = 500;
/** Only for the headers. After them the stream is rightly silent for as long as nothing happens. */
const CONNECT_TIMEOUT_MS = 30_000;
const ACTIONS = ['create', 'start', 'die', 'destroy'] as const;
const FILTERS = { type: ['container'], event: ACTIONS };

export interface ContainerEvent {
  readonly action: (typeof ACTIONS)[number];
  readonly id: string;
  /** The container's labels, among a few attributes of Docker's own. */
  readonly labels: Readonly<Record<string, string>>;
}

/** Whatever happened before `connected` was missed. */
export type DockerEvent = ContainerEvent | { readonly action: 'connected' } | { readonly action: 'disconnected' };
export type DockerListener = (event: DockerEvent) => void;

/** The agent's one subscription to Docker. It connects again for as long as it is open. */
export class DockerEvents {
  private readonly listeners: DockerListener[] = [];
  private request?: http.ClientRequest;
  private reconnection?: NodeJS.Timeout;

  constructor(private readonly socketPath: string) {
    this.connect();
  }

  /** To hear the first `connected`, subscribe in the same turn of the event loop as the constructor ran. */
  subscribe(listener: DockerListener): void {
    this.listeners.push(listener);
  }

  close(): void {
    clearTimeout(this.reconnection);
    this.request?.removeAllListeners('close').destroy();
  }

  private emit(event: DockerEvent | undefined): void {
    if (event) for (const listener of this.listeners) listener(event);
  }

  private connect(): void {
    let connected = false;
    const path = `/events?filters=${encodeURIComponent(JSON.stringify(FILTERS))}`;
    const request = http.get({ socketPath: this.socketPath, path, agent: false }, (response) => {
      clearTimeout(connecting);
      if (response.statusCode !== 200) return void request.destroy();
      connected = true;
      createInterface({ input: response })
        .on('line', (line) => this.emit(parseEvent(line)))
        .on('error', () => request.destroy());
      this.emit({ action: 'connected' });
    });
    const connecting = setTimeout(() => request.destroy(), CONNECT_TIMEOUT_MS).unref();
    request.on('error', () => request.destroy());
    request.on('close', () => {
      clearTimeout(connecting);
      if (connected) this.emit({ action: 'disconnected' });
      this.reconnection = setTimeout(() => this.connect(), RECONNECT_MS);
    });
    this.request = request;
  }
}

/** Nothing for a line that a dying Docker cut short. */
function parseEvent(line: string): ContainerEvent | undefined {
  try {
    const { Action, Actor } = JSON.parse(line);
    return ACTIONS.includes(Action) ? { action: Action, id: Actor.ID, labels: Actor.Attributes ?? {} } : undefined;
  } catch {
    return undefined;
  }
}
