import { streamLines } from '../http';

const RECONNECT_MS = 500;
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
  private closeStream?: () => void;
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
    this.closeStream?.();
  }

  private emit(event: DockerEvent | undefined): void {
    if (event) for (const listener of this.listeners) listener(event);
  }

  private connect(): void {
    let connected = false;
    const url = new URL(`http://localhost/events?filters=${encodeURIComponent(JSON.stringify(FILTERS))}`);
    this.closeStream = streamLines(url, {
      socketPath: this.socketPath,
      connectTimeoutMs: CONNECT_TIMEOUT_MS,
      onOpen: () => {
        connected = true;
        this.emit({ action: 'connected' });
      },
      onLine: (line) => this.emit(parseEvent(line)),
      onClose: () => {
        if (connected) this.emit({ action: 'disconnected' });
        this.reconnection = setTimeout(() => this.connect(), RECONNECT_MS);
      },
    });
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
