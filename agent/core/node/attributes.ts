import { ATTRIBUTES } from '../../../lib/model/names';
import type { CoreStatus, Problem } from '../../../lib/model/protocol';
import { Retrier } from '../../platform/retrier';
import type { NodeContext } from './ports';

export function attributesOf({ state, reserved }: Pick<CoreStatus, 'state' | 'reserved'>): Record<string, string> {
  return {
    [ATTRIBUTES.state]: state,
    [ATTRIBUTES.reservedMemory]: String(reserved.memoryMiB),
    [ATTRIBUTES.reservedCpu]: String(reserved.cpuUnits),
  };
}

/** Puts the attributes when they change, and once at start, which corrects what a crash or a reboot left. */
export class AttributePublisher {
  private readonly publishing: Retrier;
  private last?: { readonly containerInstance: string; readonly attributes: Record<string, string> };

  constructor(private readonly context: NodeContext) {
    this.publishing = new Retrier(context, 'publish attributes');
  }

  get problems(): Problem[] {
    return this.publishing.problems;
  }

  get error(): string | undefined {
    return this.publishing.error;
  }

  /** The value that ECS is known to have. */
  published(name: string): string | undefined {
    return this.last?.attributes[name];
  }

  async reconcile(containerInstance: string, attributes: Record<string, string>): Promise<void> {
    const wanted = { containerInstance, attributes };
    if (JSON.stringify(wanted) === JSON.stringify(this.last)) return;
    await this.publishing.attempt(async () => {
      // If the reply is lost, ECS may hold either the old values or the new.
      this.last = undefined;
      await this.context.ecs.putAttributes(containerInstance, attributes);
      this.last = wanted;
    });
  }
}
