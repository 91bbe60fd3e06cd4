import * as path from 'node:path';
import { LOCAL_PLACEHOLDER_IMAGE, SERVED_PLACEHOLDER_IMAGE } from '../../../lib/model/names';
import { DockerCli } from '../../platform/docker/cli';
import { ECS_LABELS } from '../../platform/docker/ecs-labels';
import type { Host } from '../../platform/host';
import type { Containers, LocalTask } from './ports';

/** What ECS itself allows by default between SIGTERM and SIGKILL. */
const STOP_GRACE_SECONDS = 30;

export class DockerContainers implements Containers {
  private readonly docker: DockerCli;
  private ensuring?: Promise<void>;

  constructor(
    private readonly host: Host,
    private readonly placeholderImage: string,
  ) {
    this.docker = new DockerCli(host);
  }

  /** Calls that overlap share one build. */
  ensurePlaceholderImage(): Promise<void> {
    this.ensuring ??= this.buildPlaceholderImage().finally(() => {
      this.ensuring = undefined;
    });
    return this.ensuring;
  }

  private async buildPlaceholderImage(): Promise<void> {
    if (this.placeholderImage !== LOCAL_PLACEHOLDER_IMAGE) return;
    // In the bundle, `install/` lies beside this code.
    const script = path.join(__dirname, 'install/placeholder-image.sh');
    // Docker's first use can be slow, while a new volume's blocks come from its snapshot.
    await this.host.mustRun('bash', [script, LOCAL_PLACEHOLDER_IMAGE, SERVED_PLACEHOLDER_IMAGE], {
      timeoutMs: 5 * 60_000,
    });
  }

  async tasks(): Promise<LocalTask[]> {
    const running = await this.docker.listRunning(ECS_LABELS.taskArn, [ECS_LABELS.taskArn, ECS_LABELS.family]);
    return running.map(({ id, values: [arn = '', family = ''] }) => ({
      arn,
      family,
      phase: 'running',
      containerIds: [id],
    }));
  }

  stop(containerIds: readonly string[]): Promise<void> {
    return this.docker.stop(containerIds, STOP_GRACE_SECONDS);
  }
}
