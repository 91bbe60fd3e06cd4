/** Both in list form. An empty one is no limit, and Docker cannot go back to that once it has had another. */
export interface Cpuset {
  readonly cpus: string;
  readonly mems: string;
}

export interface DockerContainer extends Cpuset {
  readonly id: string;
  readonly labels: Readonly<Record<string, string>>;
  readonly env: readonly string[];
  readonly cpuShares: number;
  readonly cgroupParent: string;
  readonly createdAt: number;
  /** A container that failed to start has `ended`. */
  readonly phase: 'created' | 'running' | 'ended';
}

export interface Docker {
  /** The containers that have `label` and have not ended. */
  list(label: string): Promise<Pick<DockerContainer, 'id' | 'labels'>[]>;
  /** Nothing if it is gone. Like `update`, it waits for as long as Docker is starting the container. */
  inspect(id: string): Promise<DockerContainer | undefined>;
  /** A new container's settings without that wait, where they can be had. */
  peek(id: string): DockerContainer | undefined;
  update(id: string, cpuset: Cpuset): Promise<void>;
}
