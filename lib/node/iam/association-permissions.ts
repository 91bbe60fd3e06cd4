import type { IConstruct } from 'constructs';
import { arnIn, type Permission, taggedAs, toSendTo } from './permissions';

/* What each party to a capacity's State Manager association needs. */

/** State Manager finds the instances, sends them the one document, and follows the results. */
export function forDispatch(
  scope: IConstruct,
  { cluster, capacity, document }: { cluster: string; capacity: string; document: string },
): Permission[] {
  return [
    { actions: ['ssm:SendCommand'], resources: [arnIn(scope, 'ssm', `document/${document}`)] },
    toSendTo(scope, cluster, capacity),
    {
      actions: [
        'ec2:DescribeInstanceStatus',
        'ec2:DescribeInstances',
        'ssm:CancelCommand',
        'ssm:DescribeInstanceInformation',
        'ssm:GetCommandInvocation',
        'ssm:ListCommandInvocations',
        'ssm:ListCommands',
        'tag:GetResources',
      ],
      resources: ['*'],
      wildcardReason: 'Finding instances by their tags, and following commands, have no resource-level permissions.',
    },
  ];
}

/** The SSM agent fetches its associations and their documents, and reports how they ran. */
export function forAssociatedInstance(scope: IConstruct, document: string): Permission[] {
  return [
    { actions: ['ssm:GetDocument'], resources: [arnIn(scope, 'ssm', `document/${document}`)] },
    {
      actions: ['ssm:ListInstanceAssociations', 'ssm:PutComplianceItems', 'ssm:UpdateInstanceAssociationStatus'],
      resources: ['*'],
      wildcardReason: 'An instance is named at run time, and the association depends on this policy.',
    },
  ];
}

/** By its tags, since naming it would make the grantee's stack depend on the capacity's. */
export function toDescribeAssociation(scope: IConstruct, cluster: string, capacity: string): Permission {
  return {
    actions: ['ssm:DescribeAssociation'],
    resources: [arnIn(scope, 'ssm', 'association/*')],
    conditions: taggedAs('aws:ResourceTag', cluster, capacity),
    wildcardReason: "An association is named as it is created. A condition asks for the capacity's tags.",
  };
}
