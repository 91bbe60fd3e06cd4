import type { Transition } from './ecs/host';
import type { EcsModel } from './ecs/model';

export interface CallFault {
  /** `lost-reply` carries the call out and then drops the connection. */
  readonly kind: 'throttle' | 'outage' | 'lost-reply';
  /** Such as `ecs:StartTask` or `/^ecs:/`. All actions by default. */
  readonly action?: string | RegExp;
  /** As in `Call.caller`. All callers by default. */
  readonly caller?: string;
  /** How many calls it hits. Without this it lasts until it is undone. */
  readonly times?: number;
}

/** The developer guide's "Request throttling for the Amazon ECS API". All callers in an account share them. */
const BUCKETS = [
  {
    burst: 100,
    perSecond: 40,
    actions: /^ecs:((Start|Stop|Run)Task|(Put|Delete)Attributes|UpdateContainerInstancesState)$/,
  },
  { burst: 100, perSecond: 20, actions: /^ecs:((Describe|List)(Tasks|ContainerInstances)|ListAttributes)$/ },
  { burst: 20, perSecond: 1, actions: /^ecs:RegisterTaskDefinition$/ },
  // The General Reference's "Systems Manager endpoints and quotas" gives rates only, so a burst is one second's worth.
  { burst: 40, perSecond: 40, actions: /^ssm:GetParameter(s|sByPath)?$/ },
  { burst: 3, perSecond: 3, actions: /^ssm:PutParameter$/ },
  { burst: 3, perSecond: 3, actions: /^ssm:DeleteParameters?$/ },
];

/** The ways in which AWS can be unkind. All are off until a test turns them on. */
export class Faults {
  /** Enforces the documented request rates of ECS and Parameter Store. */
  tokenBuckets = false;
  /** How long each step on a host takes. `Infinity` holds tasks there until this is changed. */
  taskDelayMs: Partial<Record<Transition['kind'], number>> = {};
  /** How long a new command's invocations stay unknown to Get and List. */
  invocationLagMs = 0;
  /** How long the commands sent from now on take to reach their nodes. */
  commandDelayMs = 0;
  /** How long an association takes to reach a node. `Infinity` holds it until this is changed. */
  associationDelayMs = 0;

  private injected: { fault: CallFault; left: number }[] = [];
  private readonly levels = new Map<object, { tokens: number; at: number }>();

  constructor(
    private readonly ecs: EcsModel,
    private readonly now = Date.now,
  ) {}

  get staleReadsMs(): number {
    return this.ecs.staleReadsMs;
  }

  set staleReadsMs(lag: number) {
    this.ecs.staleReadsMs = lag;
  }

  get agentFailures(): number {
    return this.ecs.agentFailures;
  }

  set agentFailures(count: number) {
    this.ecs.agentFailures = count;
  }

  /** Returns a function that ends the fault. */
  inject(fault: CallFault): () => void {
    const entry = { fault, left: fault.times ?? Infinity };
    this.injected.push(entry);
    return () => {
      entry.left = 0;
    };
  }

  clear(): void {
    this.injected = [];
    this.tokenBuckets = false;
    this.taskDelayMs = {};
    this.invocationLagMs = 0;
    this.commandDelayMs = 0;
    this.associationDelayMs = 0;
    this.staleReadsMs = 0;
    this.agentFailures = 0;
  }

  /** What befalls this call, if anything. */
  draw(caller: string, action: string): CallFault['kind'] | undefined {
    const hits = ({ action: pattern = action, caller: victim = caller }: CallFault) =>
      victim === caller && (typeof pattern === 'string' ? pattern === action : pattern.test(action));
    const entry = this.injected.find(({ fault, left }) => left > 0 && hits(fault));
    if (entry) {
      entry.left--;
      return entry.fault.kind;
    }
    return this.tokenBuckets && !this.takeToken(action) ? 'throttle' : undefined;
  }

  private takeToken(action: string): boolean {
    const bucket = BUCKETS.find(({ actions }) => actions.test(action));
    if (!bucket) return true;
    const at = this.now();
    const last = this.levels.get(bucket) ?? { tokens: bucket.burst, at };
    const tokens = Math.min(bucket.burst, last.tokens + ((at - last.at) / 1000) * bucket.perSecond);
    this.levels.set(bucket, { tokens: tokens >= 1 ? tokens - 1 : tokens, at });
    return tokens >= 1;
  }
}
