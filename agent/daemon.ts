import * as fs from 'node:fs';
import { CloudWatchLogsClient } from '@aws-sdk/client-cloudwatch-logs';
import { ECSClient } from '@aws-sdk/client-ecs';
import { NODE_PATHS } from '../lib/model/layout';
import type { NodeSpec } from '../lib/model/spec';
import { clientConfig } from './aws/clients';
import { EcsApi } from './aws/ecs';
import { Ec2Instance } from './aws/instance';
import { putLogEvents } from './aws/log-stream';
import { parseEcsConfig, reservedMemoryOf } from './boot/ecs-config';
import { answer } from './control/answer';
import { claimSocket, serve } from './control/server';
import { CpuPlacement } from './cpu/feature';
import { watchGpus } from './gpu/start';
import { readBuild } from './host/build';
import { openClock } from './host/clock';
import { DockerContainers } from './host/containers';
import { DockerEvents } from './host/docker-events';
import { readIfPresent } from './host/files';
import type { Host } from './host/host';
import { introspect } from './host/introspection';
import { readBootId, readHostSize } from './host/machine';
import { HostPools } from './host/pools/machine';
import { HostTaskCgroup } from './host/task-cgroup';
import { ShippedLog } from './log';
import { Loop } from './node/loop';
import type { NodeFacts } from './node/ports';
import { NodeReconciler } from './node/reconciler';
import { Partition } from './partitions/feature';
import { Pools } from './pools/reconciler';
import { openStore } from './state/file';
import { readSpec } from './state/spec';

export { boot } from './boot/boot';
export { verifyGpuList } from './gpu/boot';

/** The longest pauses between passes. They cost no AWS call, only a look at the ECS agent. */
const PAUSE_MS = { following: 1000, idle: 5000 };
/** Busy nodes start and end containers in bursts, and the ECS agent lags behind Docker anyway. */
const AFTER_DOCKER_EVENT_MS = 200;

function readFacts(host: Host): NodeFacts {
  const spec = readSpec(host);
  const settings = parseEcsConfig(readIfPresent(host.path(NODE_PATHS.ecsConfig)) ?? '');
  const hostSize = readHostSize(host);
  return {
    spec,
    agent: readBuild(),
    bootId: readBootId(host),
    hostSize,
    registered: { ...hostSize, memory: hostSize.memory - reservedMemoryOf(settings) },
    mayWaitInWarmPool: settings.get('ECS_WARM_POOLS_CHECK') === 'true',
  };
}

function createLog(spec: NodeSpec, instance: Ec2Instance): ShippedLog {
  const client = new CloudWatchLogsClient(clientConfig(spec.region));
  return new ShippedLog(
    (line) => process.stdout.write(`${line}\n`),
    async (events) => putLogEvents(client, { logGroupName: spec.logGroup, logStreamName: await instance.id() }, events),
  );
}

/** The boot scripts ship their log only when they fail. It is moved aside once shipped, so that it goes once. */
async function shipBootLog(host: Host, log: ShippedLog): Promise<void> {
  const file = host.path(NODE_PATHS.bootLog);
  for (const line of readIfPresent(file)?.split('\n').filter(Boolean) ?? []) log.enqueue(line);
  await log.flush();
  if (log.isShipped && fs.existsSync(file)) fs.renameSync(file, `${file}.shipped`);
}

/** Wires the reconciler to the machine and to AWS, and runs until the process is ended. */
export async function runDaemon(host: Host): Promise<never> {
  // The SDK's credential chain has its own default for the metadata address.
  if (!host.metadataUrl) process.env.AWS_EC2_METADATA_DISABLED = 'true';
  const socket = host.path(NODE_PATHS.socket);
  await claimSocket(socket);

  const facts = readFacts(host);
  const { spec } = facts;
  const clock = openClock(host);
  const store = openStore(host.path(NODE_PATHS.state), Date.now());
  const instance = new Ec2Instance(spec.region, host.metadataUrl);
  const log = createLog(spec, instance);
  const ecsClient = new ECSClient(clientConfig(spec.region));
  const node = new NodeReconciler({
    ...facts,
    ...clock,
    store,
    instance,
    log,
    ecs: new EcsApi(ecsClient, spec),
    containers: new DockerContainers(host, spec.placeholder.image),
    taskCgroup: new HostTaskCgroup(host),
    introspect: (followed) => introspect(host.introspectionUrl, followed),
    damagedFiles: host.damagedFiles,
    random: Math.random,
  });
  const loop = new Loop(
    () => node.pass(),
    () => (node.followsTasks || node.isBlind ? PAUSE_MS.following : PAUSE_MS.idle),
  );
  watchGpus(host, node, loop, ecsClient);
  const events = host.dockerSocket ? new DockerEvents(host.dockerSocket) : undefined;
  events?.subscribe(() => node.followsTasks && loop.wake(AFTER_DOCKER_EVENT_MS));
  const pools =
    spec.pools &&
    new Pools(node.context, {
      spec: spec.pools,
      machine: new HostPools(host, spec.region),
      reservations: node.live,
      wake: () => loop.wake(),
    });
  if (pools) node.add(pools);
  if (spec.partition) node.add(new Partition(node, spec.partition));
  if (spec.cpu)
    node.add(
      new CpuPlacement(node.context, spec.cpu, { host, events, nodesOfPool: (name) => pools?.numaNodesOf(name) ?? [] }),
    );

  await serve(socket, (request) => answer(node, loop, request, pools));
  fs.rmSync(host.path(NODE_PATHS.agentFailure), { force: true });
  shipBootLog(host, log).catch((error) => log.warn(`cannot ship the boot log: ${error}`));
  log.info('the agent has started', facts.agent);
  for (const { message } of node.status().problems) log.warn(message);
  return loop.run();
}
