import type { Cloud } from '../cloud';
import type { Deployed } from './handler';
import { resolve, type Scope } from './intrinsics';

/** What a template's functions can see beyond the template. */
export interface Surroundings {
  readonly cloud: Cloud;
  readonly stackName: string;
  readonly stackId: string;
  resource(logicalId: string): (Deployed & { type: string }) | undefined;
  exported(name: string): unknown;
  output(stack: string, name: string): unknown;
}

/** Parameters are read once, so that a rollback has the values that its template was deployed with. */
export function scopeOf(template, { cloud, stackName, stackId, resource, exported, output }: Surroundings): Scope {
  const { account, parameters } = cloud;
  const missing = (what: string) => {
    throw new Error(`${stackName} needs ${what}, which the assembly does not have`);
  };
  const parameterValue = ({ Type, Default }) => {
    if (Default === undefined) return undefined;
    if (Type === 'AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>') return parameters.imageAt(Default);
    // AWS's other parameters stand for themselves.
    const value = (Type.startsWith('AWS::SSM::Parameter::Value') && parameters.valueOf(Default)) || Default;
    return Type.includes('List') ? String(value).split(',') : value;
  };
  const { Parameters = {} } = template;
  const values = new Map(Object.keys(Parameters).map((name) => [name, parameterValue(Parameters[name])]));
  const pseudoParameters = {
    'AWS::AccountId': account.id,
    'AWS::Region': account.region,
    'AWS::Partition': 'aws',
    'AWS::URLSuffix': 'amazonaws.com',
    'AWS::StackName': stackName,
    'AWS::StackId': stackId,
    'AWS::NotificationARNs': [],
    'AWS::NoValue': undefined,
  };
  const deployed = (logicalId: string) =>
    (template.Resources?.[logicalId] && resource(logicalId)) ?? missing(`the resource ${logicalId}`);
  const scope: Scope = {
    region: account.region,
    ref: (name) => {
      if (name in pseudoParameters) return pseudoParameters[name];
      if (!values.has(name)) return deployed(name).ref;
      return values.get(name) ?? missing(`a default for the parameter ${name}`);
    },
    attribute: (logicalId, name) => {
      const { ref, type, attributes } = deployed(logicalId);
      const [, service, kind] = type.toLowerCase().split('::');
      return attributes?.[name] ?? (name === 'Arn' ? account.arn(service, `${kind}/${ref}`) : `${ref}-${name}`);
    },
    condition: (name) => resolve(template.Conditions[name], scope),
    mapping: (name) => template.Mappings[name],
    importValue: (name) => exported(name) ?? missing(`the export ${name}`),
    stackOutput: (stack, name) => output(stack, name) ?? missing(`the output ${name} of ${stack}`),
  };
  return scope;
}
