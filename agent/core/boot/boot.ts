import { NODE_PATHS } from '../../../lib/model/layout';
import { logBoot } from '../../platform/boot-log';
import type { Host } from '../../platform/host';
import type { Followed } from '../convergence/followed';
import { readSpecs } from '../convergence/record';
import type { BackgroundStep, BootPorts, Module } from '../modules/module';
import { ModuleState } from '../modules/module-state';
import { DockerContainers } from '../node/containers';
import { readHeldAtBoot } from '../persisted/held-at-boot';
import { openStore } from '../state/file';
import { runBackground, startBackground } from './background';
import { stepsRecord } from './records';
import { awaitAnswer, release, startOnStandby } from './standby';
import { StepTimer } from './step-timer';
import { together } from './together';
import { writeEcsConfig } from './write-ecs-config';

/** Before a module's name, these name its step. */
const DOING = {
  sizing: 'sizing',
  devices: 'setting up',
  data: 'loading',
  readiness: 'waiting for',
  recheck: 'rechecking',
} as const;
type Phase = keyof typeof DOING;

/** What `readiness` has found counts as fresh for this long. */
const FRESH_MS = 1000;

export interface BootOptions {
  /** The boot scripts of earlier releases do not ask for it, and start the daemon afterwards. */
  readonly startsDaemon?: boolean;
}

/** Puts the standing things in place. It runs at every boot, before the ECS agent, and throws the cause if it cannot. */
export async function boot(host: Host, modules: readonly Module[], options: BootOptions = {}): Promise<void> {
  await new Boot(host, modules).run(options);
}

/** The work of the process that `boot` starts for the background steps. */
export async function bootBackground(host: Host, modules: readonly Module[]): Promise<void> {
  await runBackground(host, new Boot(host, modules).backgroundSteps());
}

class Boot {
  private readonly specs: Followed;
  private readonly timer: StepTimer;
  private readonly failure = new AbortController();

  constructor(
    private readonly host: Host,
    private readonly modules: readonly Module[],
  ) {
    this.specs = readSpecs(host, modules);
    this.timer = new StepTimer(stepsRecord(host));
  }

  async run({ startsDaemon }: BootOptions): Promise<void> {
    const { host, specs, modules, failure } = this;
    await this.inTurn('sizing');
    await this.step('writing ecs.config', () => writeEcsConfig(host, specs, modules));

    let readyAt = 0;
    await together(failure, [
      // First, so that huge pages are taken before the others break up free memory.
      () => this.prepare(),
      async () => {
        await together(failure, this.stepsOf('readiness'));
        readyAt = performance.now();
      },
      () => startsDaemon && this.step('starting the agent', () => startOnStandby(host)),
    ]);
    if (performance.now() - readyAt > FRESH_MS) await together(failure, this.stepsOf('recheck'));

    release(host, 'awaiting');
    if (startsDaemon) await this.step('waiting for the agent', () => awaitAnswer(host));
  }

  backgroundSteps(): BackgroundStep[] {
    return this.modules.flatMap((module) => module.boot?.background?.(this.portsOf(module)) ?? []);
  }

  private async prepare(): Promise<void> {
    const { host, specs, failure } = this;
    await this.inTurn('devices');
    failure.signal.throwIfAborted();
    startBackground(host, () => this.backgroundSteps(), failure.signal);
    const containers = new DockerContainers(host, specs.spec.placeholder.image);
    const buildImage = () => this.step('building the placeholder image', () => containers.ensurePlaceholderImage());
    await together(failure, [buildImage, ...this.stepsOf('data')]);
    failure.signal.throwIfAborted();
    release(host, 'preparing');
  }

  private async inTurn(phase: Phase): Promise<void> {
    for (const step of this.stepsOf(phase)) await step();
  }

  private stepsOf(phase: Phase): (() => Promise<void>)[] {
    return this.modules
      .filter((module) => module.boot?.[phase])
      .map(
        (module) => () =>
          this.step(`${DOING[phase]} ${module.name}`, () => module.boot?.[phase]?.(this.portsOf(module))),
      );
  }

  private async step(name: string, work: () => void | Promise<void>): Promise<void> {
    this.failure.signal.throwIfAborted();
    await this.timer.time(name, work);
    // If time runs out, the log's last line is quoted as the cause, so it must not be that of a step that has ended.
    const { running } = this.timer;
    if (running.length > 0) logBoot(`still ${running.join(', ')}`);
  }

  private portsOf({ name }: Module): BootPorts {
    const { host, modules, specs, timer } = this;
    return {
      host,
      spec: specs.spec,
      launched: specs.launched,
      heldAtBoot: readHeldAtBoot(host) ?? {},
      readState: () => new ModuleState(name, openStore(host.path(NODE_PATHS.state), modules, Date.now()).state),
      signal: this.failure.signal,
      timed: (part, work) => timer.time(part, work),
    };
  }
}
