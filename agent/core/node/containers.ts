import * as path from 'node:path';
import { LOCAL_PLACEHOLDER_IMAGE, SERVED_PLACEHOLDER_IMAGE } from '../../../lib/model/names';
import { ECS_LABELS } from '../../platform/docker/ecs-labels';
import type { Host } from '../../platform/host';
import type { Containers, LocalTask } from './ports';

export class DockerContainers implements Containers {
  private ensuring?: Promise<void>;

  constructor(
    private readonly host: Host,
    private readonly placeholderImage: string,
  ) {}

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
    const label = (name: string) => `{{.Label "${name}"}}`;
    const format = `{{.ID}} ${label(ECS_LABELS.taskArn)} ${label(ECS_LABELS.family)}`;
    const lines = await this.host.mustRun('docker', [
      'ps',
      '--filter',
      `label=${ECS_LABELS.taskArn}`,
      '--format',
      format,
    ]);
    return lines
      .split('\n')
      .filter(Boolean)
      .map((line) => line.split(' '))
      .map(([id = '', arn = '', family = '']) => ({ arn, family, phase: 'running', containerIds: [id] }));
  }

  async stop(containerIds: readonly string[]): Promise<void> {
    // 30 seconds is what ECS itself allows by default between SIGTERM and SIGKILL.
    if (containerIds.length > 0) await this.host.mustRun('docker', ['stop', '-t', '30', '--', ...containerIds]);
  }
}
