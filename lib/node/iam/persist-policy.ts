import type { IConstruct } from 'constructs';
import { arnIn, type Permission } from './permissions';

/* Access to one capacity's persisted changes, which are the parameters below `path`. */

export function toReadPersisted(scope: IConstruct, path: string): Permission[] {
  return [{ actions: ['ssm:GetParametersByPath'], resources: [arnIn(scope, 'ssm', `parameter${path}`)] }];
}

/** Operators need it, and so do nodes: when a document is sent without the CLI, they store the change. */
export function toWritePersisted(scope: IConstruct, path: string): Permission[] {
  return [
    {
      actions: ['ssm:PutParameter', 'ssm:DeleteParameters'],
      resources: [arnIn(scope, 'ssm', `parameter${path}/*`)],
      wildcardReason: "Each persisted change is a parameter of its own, named at run time in the capacity's folder.",
    },
  ];
}
