import { randomUUID } from 'node:crypto';
import type { Account } from '../account';
import { type Api, ApiError, page, tagKeys } from '../api';
import type { Faults } from '../faults';
import type { Instance } from '../node/instance';
import { type Documents, renderScript } from './documents';
import { Invocation } from './invocation';
import { matches, share } from './targets';

/** The SSM agent's `DefaultCommandWorkersLimit`. */
const WORKERS = 5;
const MAX_INSTANCE_IDS = 50;
const TICK_MS = 20;

interface Command {
  readonly about: { CommandId: string; DocumentName: string; DocumentVersion: string; RequestedDateTime: Date };
  readonly request;
  readonly invocations: Invocation[];
  readonly deliverAt: number;
  readonly expiresAt: number;
  readonly visibleAt: number;
  readonly maxConcurrency: number;
  readonly maxErrors: number;
}

const invalid = (message: string) => new ApiError('ValidationException', message);
const paged = <T>(all: T[], { MaxResults, NextToken }) =>
  page(all, { size: MaxResults, token: NextToken, max: 50, error: 'ValidationException' });

const count = ({ invocations }: Command, status: string) => invocations.filter((it) => it.status === status).length;

/** Rules from the SDK's `SendCommandRequest` and the user guide's "Run commands at scale". */
export class RunCommand {
  private readonly commands = new Map<string, Command>();
  private readonly timer = setInterval(() => this.dispatch(), TICK_MS).unref();

  constructor(
    private readonly account: Account,
    private readonly documents: Documents,
    private readonly faults: Faults,
    private readonly instances: () => Instance[],
    private readonly parameterValue?: (name: string) => string | undefined,
  ) {}

  close(): void {
    clearInterval(this.timer);
  }

  api(): Api {
    return {
      SendCommand: {
        access: (input) => [
          this.documents.access(input.DocumentName),
          ...this.targetsOf(input).map(({ id, tags }) => ({
            resource: this.account.arn('ec2', `instance/${id}`),
            context: tagKeys(tags, 'aws:ResourceTag', 'ssm:resourceTag'),
          })),
        ],
        run: (input) => this.send(input),
      },
      CancelCommand: { run: (input) => this.cancel(input) },
      ListCommands: {
        run: (input) => {
          const { items, next } = paged(this.select(input), input);
          return { Commands: items.map((command) => this.describe(command)), NextToken: next };
        },
      },
      ListCommandInvocations: { run: (input) => this.listInvocations(input) },
      GetCommandInvocation: { run: (input) => this.getInvocation(input) },
      DescribeInstanceInformation: { run: (input) => this.describeInstances(input) },
    };
  }

  private managed(): Instance[] {
    return this.instances().filter(({ ssmOnline }) => ssmOnline);
  }

  private targetsOf({ InstanceIds = [], Targets = [] }): Instance[] {
    if (InstanceIds.length > 0 === Targets.length > 0) throw invalid('Give either InstanceIds or Targets.');
    if (InstanceIds.length > MAX_INSTANCE_IDS)
      throw invalid(`InstanceIds can have at most ${MAX_INSTANCE_IDS} members.`);
    if (Targets.length > 0) return this.managed().filter((it) => Targets.every((target) => matches(it, target)));
    const unknown = InstanceIds.filter((id) => !this.managed().some((it) => it.id === id));
    if (unknown.length > 0) {
      throw new ApiError(
        'InvalidInstanceId',
        `Instances [[${unknown.join(', ')}]] not in a valid state for account ${this.account.id}`,
      );
    }
    return this.managed().filter(({ id }) => InstanceIds.includes(id));
  }

  private send(input) {
    const request = { MaxConcurrency: '50', MaxErrors: '0', TimeoutSeconds: 3600, ...input };
    if (request.TimeoutSeconds < 30) throw invalid('TimeoutSeconds must be at least 30.');
    if (request.Comment?.length > 100) throw invalid('Comment can have at most 100 characters.');
    const { document, content } = this.documents.get(request.DocumentName, request.DocumentVersion);
    const CommandId = randomUUID();
    const rendered = renderScript(content, request.Parameters, this.parameterValue);
    // The SSM agent's runscript plugin, `setCommandIdEnvironment`.
    const script = { ...rendered, env: { ...rendered.env, SSM_COMMAND_ID: CommandId } };
    const invocations = this.targetsOf(request).map((instance) => new Invocation(instance, script));
    const command: Command = {
      about: {
        CommandId,
        DocumentName: document.name,
        DocumentVersion: request.DocumentVersion ?? '$DEFAULT',
        RequestedDateTime: new Date(),
      },
      request,
      invocations,
      deliverAt: Date.now() + this.faults.commandDelayMs,
      // Delivery expires only after both timeouts (user guide, "Understanding command statuses").
      expiresAt: Date.now() + (request.TimeoutSeconds + script.timeoutSeconds) * 1000,
      visibleAt: Date.now() + this.faults.invocationLagMs,
      maxConcurrency: Math.max(share(request.MaxConcurrency, invocations.length), 1),
      maxErrors: share(request.MaxErrors, invocations.length),
    };
    this.commands.set(command.about.CommandId, command);
    const reply = { Command: this.describe(command) };
    this.dispatch();
    return reply;
  }

  /** Only what has not started. AWS guarantees no more (SDK, `CancelCommandCommand`). */
  private cancel({ CommandId, InstanceIds }) {
    const command = this.commands.get(CommandId);
    if (!command) throw new ApiError('InvalidCommandId', '');
    for (const invocation of command.invocations.filter(({ status }) => status === 'Pending')) {
      if (InstanceIds?.includes(invocation.instance.id) ?? true) invocation.end('Cancelled');
    }
    return {};
  }

  private dispatch(): void {
    for (const command of this.commands.values()) {
      for (const invocation of command.invocations.filter(({ status }) => status === 'Pending')) {
        if (invocation.instance.terminated) invocation.end('Failed', 'Undeliverable');
        else if (Date.now() > command.expiresAt) invocation.end('TimedOut', 'DeliveryTimedOut');
        else if (count(command, 'Failed') > command.maxErrors) invocation.end('Failed', 'Terminated');
        else if (this.canStart(command, invocation.instance)) invocation.run().then(() => this.dispatch());
      }
    }
  }

  private canStart(command: Command, instance: Instance): boolean {
    if (Date.now() < command.deliverAt || !instance.ssmConnected) return false;
    const running = [...this.commands.values()]
      .flatMap(({ invocations }) => invocations)
      .filter((it) => it.instance === instance && it.status === 'InProgress');
    return running.length < WORKERS && count(command, 'InProgress') < command.maxConcurrency;
  }

  /** Newest first. */
  private select({ CommandId, InstanceId, Filters }): Command[] {
    if (Filters) throw invalid('The sandbox does not model Filters.');
    return [...this.commands.values()]
      .filter(({ about }) => about.CommandId === (CommandId ?? about.CommandId))
      .filter(({ invocations }) => !InstanceId || invocations.some(({ instance }) => instance.id === InstanceId))
      .reverse();
  }

  private describe(command: Command) {
    const { about, request, invocations, maxErrors } = command;
    const CompletedCount = invocations.filter(({ finished }) => finished).length;
    const ErrorCount = count(command, 'Failed') + count(command, 'TimedOut');
    let Status = ErrorCount > maxErrors ? 'Failed' : 'Success';
    if (CompletedCount < invocations.length) {
      Status = count(command, 'Pending') === invocations.length ? 'Pending' : 'InProgress';
    }
    const StatusDetails = invocations.length === 0 ? 'NoInstancesInTag' : Status;
    return { ...request, ...about, Status, StatusDetails, TargetCount: invocations.length, CompletedCount, ErrorCount };
  }

  /** Invocations are eventually consistent (SDK, `GetCommandInvocationCommand`). */
  private visible(input) {
    return this.select(input)
      .filter(({ visibleAt }) => Date.now() >= visibleAt)
      .flatMap(({ about, invocations }) => invocations.map((invocation) => ({ about, invocation })))
      .filter(({ invocation }) => invocation.instance.id === (input.InstanceId ?? invocation.instance.id));
  }

  private listInvocations(input) {
    const { items, next } = paged(this.visible(input), input);
    const CommandInvocations = items.map(({ about, invocation }) => ({
      ...about,
      ...invocation.summary(),
      CommandPlugins: input.Details ? [invocation.plugin()] : [],
    }));
    return { CommandInvocations, NextToken: next };
  }

  private getInvocation(input) {
    if (!input.CommandId || !input.InstanceId) throw invalid('CommandId and InstanceId are required.');
    const [found] = this.visible(input);
    if (!found) throw new ApiError('InvocationDoesNotExist', '');
    return { ...found.about, ...found.invocation.full() };
  }

  private describeInstances(input) {
    const { Filters = [], InstanceInformationFilterList = [], MaxResults = 10, NextToken } = input;
    const filters = [...Filters, ...InstanceInformationFilterList.map((it) => ({ Key: it.key, Values: it.valueSet }))];
    if (MaxResults < 5) throw invalid('MaxResults must be at least 5.');
    if (filters.some(({ Values }) => Values.length < 1 || Values.length > 100))
      throw invalid('A filter has 1 to 100 values.');
    const found = this.managed().filter((instance) => filters.every((filter) => matches(instance, filter)));
    const { items, next } = paged(found, { MaxResults, NextToken });
    const InstanceInformationList = items.map((instance) => ({
      InstanceId: instance.id,
      PingStatus: instance.ssmConnected ? 'Online' : 'ConnectionLost',
      LastPingDateTime: new Date(),
      PlatformType: 'Linux',
      ResourceType: 'EC2Instance',
    }));
    return { InstanceInformationList, NextToken: next };
  }
}
