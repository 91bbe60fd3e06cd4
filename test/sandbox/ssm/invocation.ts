import type { Instance } from '../node/instance';
import type { Script } from './documents';

/* Limits from the SDK's `GetCommandInvocationResult` and `CommandPlugin.Output`. */
const MAX_STDOUT = 24_000;
const MAX_STDERR = 8_000;
const MAX_COMBINED = 2_500;
const TRUNCATED = '\n--output truncated--';
/** The agent takes a command killed by SIGKILL for one that timed out (pluginutil_unix.go). */
const KILLED = 137;

/** One command on one instance. */
export class Invocation {
  status: 'Pending' | 'InProgress' | 'Success' | 'Failed' | 'TimedOut' | 'Cancelled' = 'Pending';
  private details?: string;
  private result = { code: -1, stdout: '', stderr: '' };
  private startedAt?: Date;
  private endedAt?: Date;

  constructor(
    readonly instance: Instance,
    private readonly script: Script,
  ) {}

  get finished(): boolean {
    return this.status !== 'Pending' && this.status !== 'InProgress';
  }

  async run(): Promise<void> {
    const { text, env, timeoutSeconds, refusal } = this.script;
    if (refusal) {
      this.result = { code: 1, stdout: '', stderr: refusal };
      return this.end('Failed');
    }
    this.status = 'InProgress';
    this.startedAt = new Date();
    const { code, stdout, stderr } = await this.instance
      .run(text, { env, timeoutMs: timeoutSeconds * 1000 })
      .catch((error) => ({ code: 1, stdout: '', stderr: error.message }));
    this.result = {
      code,
      stdout,
      stderr: code === 0 ? stderr : `${stderr}failed to run commands: exit status ${code}`,
    };
    this.endedAt = new Date();
    if (code === KILLED) this.end('TimedOut', 'ExecutionTimedOut');
    else this.end(code === 0 ? 'Success' : 'Failed');
  }

  /** The user guide's "Understanding command statuses" lists the details. */
  end(status: Invocation['status'], details: string = status): void {
    this.status = status;
    this.details = details;
  }

  summary() {
    return { InstanceId: this.instance.id, Status: this.status, StatusDetails: this.details ?? this.status };
  }

  /** For GetCommandInvocation. */
  full() {
    return {
      ...this.summary(),
      PluginName: this.script.step,
      ResponseCode: this.result.code,
      ExecutionStartDateTime: this.startedAt?.toISOString() ?? '',
      ExecutionEndDateTime: this.endedAt?.toISOString() ?? '',
      StandardOutputContent: this.result.stdout.slice(0, MAX_STDOUT),
      StandardErrorContent: this.result.stderr.slice(0, MAX_STDERR),
    };
  }

  /** For ListCommandInvocations, which joins the two streams (SSM agent, `TruncateOutput` in iohandler.go). */
  plugin() {
    const { code, stdout, stderr } = this.result;
    const errors = stderr && `\n----------ERROR-------\n${stderr}`;
    const cut = (text: string, max: number) =>
      text.length > max ? text.slice(0, max - TRUNCATED.length) + TRUNCATED : text;
    const output = cut(stdout, MAX_COMBINED - Math.min(errors.length, MAX_COMBINED / 2));
    const { Status, StatusDetails } = this.summary();
    return {
      Name: this.script.step,
      Status,
      StatusDetails,
      ResponseCode: code,
      ResponseStartDateTime: this.startedAt,
      ResponseFinishDateTime: this.endedAt,
      Output: output + cut(errors, MAX_COMBINED - output.length),
    };
  }
}
