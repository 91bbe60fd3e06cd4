import { createHash, randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import type { Cloud } from '../cloud';
import { resolve, type Scope } from './intrinsics';
import type { Assembly, StackArtifact } from './read';
import { type Deployed, resourceHandlers } from './resources';

/** Does CloudFormation's work: creates what is new, updates what has changed, and deletes what has gone. */
export class Deployer {
  /** By stack, then by the output's name. */
  readonly outputs: Record<string, Record<string, string>> = {};
  private readonly exports = new Map<string, unknown>();
  /** By stack, then by logical id. */
  private readonly stacks = new Map<string, Map<string, Deployed & { fingerprint: string }>>();
  private readonly stackIds = new Map<string, string>();
  private readonly handlers: ReturnType<typeof resourceHandlers>;

  constructor(private readonly cloud: Cloud) {
    this.handlers = resourceHandlers(cloud);
  }

  deploy({ stacks, assets }: Assembly): void {
    const { id, region } = this.cloud.account;
    for (const { file, bucket, key } of assets) {
      const name = bucket.replace('${AWS::AccountId}', id).replace('${AWS::Region}', region);
      this.cloud.s3.put(name, key, fs.readFileSync(file));
    }
    for (const stack of stacks) this.deployStack(stack);
  }

  private deployStack(stack: StackArtifact): void {
    const { Resources = {}, Outputs = {} } = stack.template;
    const before = this.stacks.get(stack.name) ?? new Map();
    const after: typeof before = new Map();
    const wanted = ({ Condition }) => !Condition || scope.condition(Condition);

    // A resource is made when it is first referred to, which is dependency order.
    const resource = (logicalId: string): Deployed => {
      if (after.has(logicalId)) return after.get(logicalId);
      if (!Resources[logicalId]) throw new Error(`${stack.name} refers to ${logicalId}, which it does not define`);
      const { Type, Properties = {}, DependsOn = [], Metadata } = Resources[logicalId];
      for (const other of [DependsOn].flat()) if (wanted(Resources[other])) resource(other);
      const properties = resolve(Properties, scope);
      const fingerprint = JSON.stringify([Type, properties]);
      const previous = before.get(logicalId);
      if (previous?.fingerprint === fingerprint) return after.set(logicalId, previous).get(logicalId);

      const suffix = createHash('sha256').update(`${stack.name}/${logicalId}`).digest('hex').slice(0, 12);
      const generatedName = `${stack.name}-${logicalId}-${suffix}`;
      const aliases = [logicalId, Metadata?.['aws:cdk:path']?.replace(/\/Resource$/, '')].filter(Boolean);
      const made = this.handlers[Type]?.(properties, { generatedName, aliases }) ?? { ref: generatedName };
      if (previous && previous.ref !== made.ref) replaced.push(previous);
      return after.set(logicalId, { ...made, type: Type, fingerprint }).get(logicalId);
    };
    const replaced: Deployed[] = [];
    const scope = this.scopeOf(stack, resource);

    for (const logicalId of Object.keys(Resources)) if (wanted(Resources[logicalId])) resource(logicalId);
    const gone = [...before].filter(([logicalId]) => !after.has(logicalId)).map(([, deployed]) => deployed);
    for (const old of [...replaced, ...gone.reverse()]) {
      if (![...after.values()].some(({ ref }) => ref === old.ref)) old.remove?.();
    }
    this.stacks.set(stack.name, after);

    this.outputs[stack.name] = {};
    for (const name of Object.keys(Outputs).filter((it) => wanted(Outputs[it]))) {
      const { Value, Export } = resolve(Outputs[name], scope);
      this.outputs[stack.name][name] = Value;
      if (Export) this.exports.set(Export.Name, Value);
    }
  }

  private scopeOf({ name: stackName, template }: StackArtifact, resource: (logicalId: string) => Deployed): Scope {
    const { account } = this.cloud;
    const missing = (what: string) => {
      throw new Error(`${stackName} needs ${what}, which the assembly does not have`);
    };
    if (!this.stackIds.has(stackName)) this.stackIds.set(stackName, randomUUID());
    const pseudoParameters = {
      'AWS::AccountId': account.id,
      'AWS::Region': account.region,
      'AWS::Partition': 'aws',
      'AWS::URLSuffix': 'amazonaws.com',
      'AWS::StackName': stackName,
      'AWS::StackId': account.arn('cloudformation', `stack/${stackName}/${this.stackIds.get(stackName)}`),
      'AWS::NotificationARNs': [],
      'AWS::NoValue': undefined,
    };
    const parameter = (name: string) => {
      const { Type, Default = missing(`a default for the parameter ${name}`) } = template.Parameters[name];
      if (Type === 'AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>') return this.cloud.parameters.imageAt(Default);
      // AWS's other parameters stand for themselves.
      const value =
        (Type.startsWith('AWS::SSM::Parameter::Value') && this.cloud.parameters.valueOf(Default)) || Default;
      return Type.includes('List') ? String(value).split(',') : value;
    };
    const scope: Scope = {
      region: account.region,
      ref: (name) => {
        if (name in pseudoParameters) return pseudoParameters[name];
        return template.Parameters?.[name] ? parameter(name) : resource(name).ref;
      },
      attribute: (logicalId, name) => {
        const { ref, type, attributes } = resource(logicalId);
        const [, service, kind] = type.toLowerCase().split('::');
        return attributes?.[name] ?? (name === 'Arn' ? account.arn(service, `${kind}/${ref}`) : `${ref}-${name}`);
      },
      condition: (name) => resolve(template.Conditions[name], scope),
      mapping: (name) => template.Mappings[name],
      importValue: (name) => this.exports.get(name) ?? missing(`the export ${name}`),
      stackOutput: (stack, output) => this.outputs[stack]?.[output] ?? missing(`the output ${output} of ${stack}`),
    };
    return scope;
  }
}
