import type { IConstruct } from 'constructs';
import { persistedRoot } from '../../model/persisted-folder';
import { arnIn, type Permission } from './permissions';

const READ = ['ssm:GetParametersByPath'];
const WRITE = ['ssm:PutParameter', 'ssm:DeleteParameters'];
const wildcardReason = "Each persisted change is a parameter of its own, named at run time in the capacity's folder.";

/** Nodes write too: when a document is sent without the CLI, they store the change. */
export function persistAsNode(scope: IConstruct, path: string | undefined): Permission[] {
  if (path === undefined) return [];
  return [
    { actions: READ, resources: [arnIn(scope, 'ssm', `parameter${path}`)] },
    { actions: WRITE, resources: [arnIn(scope, 'ssm', `parameter${path}/*`)], wildcardReason },
  ];
}

/** The folder's own name has the stack's id, which a role in another stack would have to import. */
export function persistAsOperator(
  scope: IConstruct,
  access: 'read' | 'write',
  cluster: string,
  capacity: string,
): Permission {
  const resources = [arnIn(scope, 'ssm', `parameter${persistedRoot(cluster, capacity)}/*`)];
  return { actions: access === 'read' ? READ : WRITE, resources, wildcardReason };
}
