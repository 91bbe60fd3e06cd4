import type { Problem } from '../../../lib/model/protocol';
import { Retrier } from '../../platform/retrier';
import type { NodeContext } from '../node/ports';

/** Builds the placeholders' image again when it may have been removed. That can take minutes, so no pass waits for it. */
export class PlaceholderImage {
  inDoubt = false;
  private isBuilding = false;
  private readonly building: Retrier;

  constructor(private readonly context: NodeContext) {
    this.building = new Retrier(context, "rebuild the placeholders' image");
  }

  get error(): string | undefined {
    return this.building.error;
  }

  get problems(): Problem[] {
    return this.building.problems;
  }

  doubt(): void {
    this.inDoubt = true;
  }

  /** Never rejects. */
  async rebuildIfInDoubt(): Promise<void> {
    if (!this.inDoubt || this.isBuilding) return;
    this.isBuilding = true;
    this.inDoubt = !(await this.building.attempt(() => this.context.containers.ensurePlaceholderImage()));
    this.isBuilding = false;
  }
}
