import * as fs from 'node:fs';
import * as http from 'node:http';
import * as path from 'node:path';
import { text } from 'node:stream/consumers';
import { writeFiles } from './sysfs';

const DATA_ROOT = '/var/lib/docker';

/** The calls of the Engine API that pinning uses, for machines larger than the one that runs the tests. */
export class FakeDocker {
  readonly socket: string;
  readonly containers = new Map();
  /** `ID CPUS` for each update, in the order in which they ended. */
  readonly updates: string[] = [];
  /** Calls for these containers wait, as they do while Docker starts one. */
  readonly locks = new Map<string, Promise<void>>();
  readonly refusing = new Set<string>();
  private readonly subscribers = new Set<http.ServerResponse>();
  private readonly server = http.createServer((request, response) => this.answer(request, response));

  constructor(private readonly root: string) {
    this.socket = path.join(root, 'docker.sock');
    this.server.listen(this.socket);
  }

  /** A container of a task of the same name. Pass `labels` to make it anything else. */
  create(id: string, { cpu = 2, cpuClass = undefined, labels = {}, env = [] } = {}): void {
    const Labels = {
      'com.amazonaws.ecs.task-arn': `arn:aws:ecs:eu-west-1:111122223333:task/batch/${id}`,
      'com.amazonaws.ecs.container-name': 'main',
      'hpc.cpu-class': cpuClass,
      ...labels,
    };
    const HostConfig = { CpuShares: cpu, CgroupParent: `ecstasks-${id}.slice`, CpusetCpus: '', CpusetMems: '' };
    const config = { Created: new Date().toISOString(), Config: { Labels, Env: env }, State: { Status: 'created' } };
    this.containers.set(id, { ...config, HostConfig });
    const folder = `${DATA_ROOT}/containers/${id}`;
    writeFiles(this.root, {
      [`${folder}/config.v2.json`]: JSON.stringify(config),
      [`${folder}/hostconfig.json`]: JSON.stringify(HostConfig),
    });
    this.announce('create', id);
  }

  start(id: string): void {
    this.containers.get(id).State.Status = 'running';
    this.announce('start', id);
  }

  run(id: string, options = {}): void {
    this.create(id, options);
    this.start(id);
  }

  end(id: string): void {
    this.containers.get(id).State.Status = 'exited';
    this.announce('die', id);
  }

  cpusOf(id: string): string {
    return this.containers.get(id).HostConfig.CpusetCpus;
  }

  /** Makes the container's cgroup, as runc does under systemd, and returns a reader of its CPUs. */
  makeCgroup(id: string): () => string {
    const file = `sys/fs/cgroup/ecstasks.slice/ecstasks-${id}.slice/docker-${id}.scope/cpuset.cpus`;
    writeFiles(this.root, { [file]: '' });
    return () => fs.readFileSync(path.join(this.root, file), 'utf8').trim();
  }

  /** Returns the function that unlocks it. */
  lock(id: string): () => void {
    let unlock;
    this.locks.set(
      id,
      new Promise((resolve) => {
        unlock = resolve;
      }),
    );
    return unlock;
  }

  dropSubscribers(): void {
    for (const subscriber of this.subscribers) subscriber.destroy();
    this.subscribers.clear();
  }

  close(): void {
    this.server.close().closeAllConnections();
  }

  private announce(Action: string, ID: string): void {
    const line = `${JSON.stringify({ Action, Actor: { ID, Attributes: this.containers.get(ID).Config.Labels } })}\n`;
    // In two pieces, since nothing promises a line to a chunk.
    for (const subscriber of this.subscribers)
      for (const piece of [line.slice(0, 9), line.slice(9)]) subscriber.write(piece);
  }

  private async answer(request: http.IncomingMessage, response: http.ServerResponse) {
    const [, resource, id, verb] = new URL(request.url, 'http://docker').pathname.split('/');
    const reply = (body, status = 200) => response.writeHead(status).end(JSON.stringify(body));
    if (resource === 'events') return this.subscribers.add(response) && response.flushHeaders();
    if (resource === 'info') return reply({ DockerRootDir: DATA_ROOT });
    if (id === 'json') {
      const live = [...this.containers].filter(([, { State }]) => State.Status !== 'exited');
      return reply(live.map(([Id, { Config }]) => ({ Id, Labels: Config.Labels })).reverse());
    }
    const body = await text(request);
    await this.locks.get(id);
    const container = this.containers.get(id);
    if (!container) return reply({ message: 'No such container' }, 404);
    if (this.refusing.has(id)) return reply({ message: 'runc did not terminate successfully' }, 500);
    if (verb === 'json') return reply(container);
    // Docker ignores an empty value.
    for (const [key, value] of Object.entries(JSON.parse(body))) if (value) container.HostConfig[key] = value;
    this.updates.push(`${id} ${this.cpusOf(id)}`);
    return reply({});
  }
}
