import { randomUUID } from 'node:crypto';
import type { Deployed, Handlers, Wait } from './handler';
import { resolve, type Scope } from './intrinsics';
import { inOrder, type Job, referencesOf, type Steps } from './order';
import { customNameOf, needsReplacement } from './replacement';
import { type Surroundings, scopeOf } from './scope';

/* The CloudFormation User Guide's "Stack status codes" and "Understand update behaviors of stack resources". */

/** Stands for CloudFormation's own limits, which are hours. */
export const DEFAULT_TIMEOUT_MS = 120_000;

export interface StackEvent {
  readonly stack: string;
  /** The stack's own name, in an event about the stack. */
  readonly logicalId: string;
  readonly type: string;
  /** Such as `UPDATE_IN_PROGRESS`. */
  readonly status: string;
  readonly reason?: string;
}

export interface StackContext extends Pick<Surroundings, 'cloud' | 'exported' | 'output'> {
  readonly handlers: Handlers;
  /** A physical name that has not been given before. */
  newName(stack: string, logicalId: string): string;
  report(event: StackEvent): void;
}

interface Resource extends Deployed {
  readonly logicalId: string;
  readonly type: string;
  readonly generatedName: string;
  readonly properties: object;
  /** Its entry in the template. */
  readonly definition;
}

interface Version {
  readonly template;
  readonly scope: Scope;
}

const isSame = (one: Resource, other?: Resource) => one.type === other?.type && one.ref === other.ref;
const describe = (failures: Error[]) => failures.map(({ message }) => message).join('; ');

/** One stack, from its creation to its deletion. */
export class Stack {
  outputs: Record<string, string> = {};
  exports: Record<string, string> = {};
  private readonly id: string;
  private readonly resources = new Map<string, Resource>();
  /** Resources that a replacement has left behind, until the cleanup. */
  private replaced: Resource[] = [];
  /** The last one that was deployed whole. */
  private version?: Version;

  constructor(
    readonly name: string,
    private readonly context: StackContext,
  ) {
    this.id = context.cloud.account.arn('cloudformation', `stack/${name}/${randomUUID()}`);
  }

  get exists(): boolean {
    return this.version !== undefined;
  }

  /** Creates or updates the stack. On a failure it rolls back, and then throws. */
  *deploy(template, timeoutMs: number): Steps {
    const resource = (logicalId: string) => this.resources.get(logicalId);
    const scope = scopeOf(template, { ...this.context, stackName: this.name, stackId: this.id, resource });
    const verb = this.exists ? 'UPDATE' : 'CREATE';
    this.announce(`${verb}_IN_PROGRESS`);
    try {
      yield* this.follow({ template, scope }, timeoutMs);
    } catch (error) {
      throw new Error(`${this.name} failed to deploy (${yield* this.rollBack(error.message)}): ${error.message}`);
    }
    if (verb === 'UPDATE') {
      this.announce('UPDATE_COMPLETE_CLEANUP_IN_PROGRESS');
      yield* this.cleanUp(timeoutMs);
    }
    this.announce(`${verb}_COMPLETE`);
  }

  /** What cannot be deleted stays, with all that it depends on, for another try. */
  *destroy(timeoutMs: number): Steps {
    this.announce('DELETE_IN_PROGRESS');
    const failures = yield* this.deleteAll([...this.resources.values(), ...this.replaced], timeoutMs);
    this.announce(failures.length > 0 ? 'DELETE_FAILED' : 'DELETE_COMPLETE');
    if (failures.length > 0) throw new Error(`${this.name} failed to delete (DELETE_FAILED): ${describe(failures)}`);
  }

  /** Creates and updates, and deletes nothing. */
  private *follow(version: Version, timeoutMs: number): Steps {
    const { template, scope } = version;
    const jobs = wanted(template.Resources, scope).map(([id, definition]): Job => {
      const references = referencesOf(definition);
      return { id, after: (other) => references.includes(other.id), start: () => this.put(id, version, timeoutMs) };
    });
    const [failure] = yield* inOrder(jobs, { cancel: true });
    if (failure) throw failure;
    const outputs = wanted(template.Outputs, scope).map(([name, output]) => ({ name, ...resolve(output, scope) }));
    this.outputs = Object.fromEntries(outputs.map(({ name, Value }) => [name, Value]));
    this.exports = Object.fromEntries(outputs.filter((it) => it.Export).map((it) => [it.Export.Name, it.Value]));
    this.version = version;
  }

  /** Returns the status that the stack ends in. */
  private *rollBack(reason: string): Steps<string> {
    const verb = this.exists ? 'UPDATE_ROLLBACK' : 'ROLLBACK';
    this.announce(`${verb}_IN_PROGRESS`, reason);
    try {
      if (this.exists) {
        yield* this.follow(this.version, DEFAULT_TIMEOUT_MS);
        this.announce('UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS');
      }
      yield* this.cleanUp(DEFAULT_TIMEOUT_MS);
      return this.announce(`${verb}_COMPLETE`);
    } catch (error) {
      return this.announce(`${verb}_FAILED`, error.message);
    }
  }

  private *put(logicalId: string, { template, scope }: Version, timeoutMs: number): Steps {
    const definition = template.Resources[logicalId];
    const { Type: type, Properties = {}, Metadata } = definition;
    const current = this.resources.get(logicalId);
    const verb = current ? 'UPDATE' : 'CREATE';
    const report = (status: string, reason?: string) =>
      this.context.report({ stack: this.name, logicalId, type, status: `${verb}_${status}`, reason });
    try {
      const properties = resolve(Properties, scope);
      const fits = (it: Resource) => it.type === type && JSON.stringify(it.properties) === JSON.stringify(properties);
      if (current && fits(current)) {
        this.resources.set(logicalId, { ...current, definition });
        return;
      }
      report('IN_PROGRESS');
      // A rollback returns to the resource that was replaced, since it is still there.
      let next = this.replaced.find((it) => it.logicalId === logicalId && fits(it));
      if (!next) {
        this.checkNameIsFree(logicalId, type, properties);
        const stays = current && !needsReplacement(type, current.properties, properties);
        const generatedName = stays ? current.generatedName : this.context.newName(this.name, logicalId);
        const aliases = [logicalId, Metadata?.['aws:cdk:path']?.replace(/\/Resource$/, '')].filter(Boolean);
        const made = this.context.handlers[type]?.(properties, { generatedName, aliases }) ?? { ref: generatedName };
        next = { ...made, logicalId, type, generatedName, properties, definition };
      }
      this.replaced = this.replaced.filter((it) => !isSame(it, next));
      if (current && !isSame(current, next)) this.replaced.push(current);
      this.resources.set(logicalId, next);
      yield* waitFor(next.ready, timeoutMs);
      report('COMPLETE');
    } catch (error) {
      report('FAILED', error.message);
      throw new Error(`${logicalId}: ${error.message}`);
    }
  }

  /** A resource that moves to a new logical id is created before the old one is deleted. */
  private checkNameIsFree(logicalId: string, type: string, properties: object): void {
    const name = customNameOf(type, properties);
    const rivals = [...this.resources.values()].filter((it) => it.type === type && it.logicalId !== logicalId);
    if (name && rivals.some((it) => customNameOf(type, it.properties) === name)) {
      throw new Error(`${name} already exists in stack ${this.name}`);
    }
  }

  /** A resource that cannot be deleted now is given up, and the update still succeeds. */
  private *cleanUp(timeoutMs: number): Steps {
    const kept = this.version ? wanted(this.version.template.Resources, this.version.scope).map(([id]) => id) : [];
    const removed = [...this.resources.values()].filter(({ logicalId }) => !kept.includes(logicalId));
    yield* this.deleteAll([...removed, ...this.replaced], timeoutMs);
    for (const { logicalId } of removed) this.resources.delete(logicalId);
    this.replaced = [];
  }

  private deleteAll(resources: Resource[], timeoutMs: number): Steps<Error[]> {
    const users = (logicalId: string) => references.filter(({ names }) => names.includes(logicalId)).map((it) => it.id);
    const references = resources.map((it) => ({ id: it.logicalId, names: referencesOf(it.definition) }));
    return inOrder(
      resources.map((resource): Job => {
        const first = users(resource.logicalId);
        const after = (other: Job) => first.includes(other.id);
        return { id: resource.logicalId, after, start: () => this.delete(resource, timeoutMs) };
      }),
    );
  }

  private *delete(resource: Resource, timeoutMs: number): Steps {
    const { logicalId, type, definition } = resource;
    const report = (status: string, reason?: string) =>
      this.context.report({ stack: this.name, logicalId, type, status: `DELETE_${status}`, reason });
    const policy = this.replaced.includes(resource) ? definition.UpdateReplacePolicy : definition.DeletionPolicy;
    try {
      if (policy?.startsWith('Retain')) {
        report('SKIPPED');
      } else {
        report('IN_PROGRESS');
        resource.remove?.();
        yield* waitFor(resource.gone, timeoutMs);
        report('COMPLETE');
      }
      if (this.resources.get(logicalId) === resource) this.resources.delete(logicalId);
    } catch (error) {
      report('FAILED', error.message);
      throw new Error(`${logicalId}: ${error.message}`);
    }
  }

  private announce(status: string, reason?: string): string {
    this.context.report({ stack: this.name, logicalId: this.name, type: 'AWS::CloudFormation::Stack', status, reason });
    return status;
  }
}

/** The resources or outputs whose conditions hold. */
function wanted(section = {}, scope: Scope): [string, object][] {
  return Object.entries<{ Condition?: string }>(section).filter(
    ([, { Condition }]) => !Condition || scope.condition(Condition),
  );
}

function* waitFor(wait: Wait | undefined, timeoutMs: number): Steps {
  if (!wait) return;
  const limitMs = Math.min(wait.timeoutMs ?? timeoutMs, timeoutMs);
  const deadline = performance.now() + limitMs;
  for (let obstacle = wait.obstacle(); obstacle; obstacle = wait.obstacle()) {
    if (performance.now() >= deadline) throw new Error(`did not stabilize in ${limitMs / 1000} s: ${obstacle}`);
    yield;
  }
}
