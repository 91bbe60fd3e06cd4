import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { Construct } from 'constructs';
import { InputError, quote } from '../../model/quantities';
import { acknowledge } from '../../private/acknowledge';
import { isMarked, mark } from '../../private/copies';

/** For the ECS agent, image pulls, Run Command, the logs, and handing a retired instance back. */
function interfaceServices(): ec2.InterfaceVpcEndpointAwsService[] {
  // Not a constant: the CDK builds its whole list of services at first use, which most apps can be spared.
  const Service = ec2.InterfaceVpcEndpointAwsService;
  return [
    ...[Service.ECS, Service.ECS_AGENT, Service.ECS_TELEMETRY, Service.ECR, Service.ECR_DOCKER],
    ...[Service.SSM, Service.SSM_MESSAGES, Service.CLOUDWATCH_LOGS, Service.AUTOSCALING],
  ];
}

/** Serves the agent's archive, Amazon Linux's packages, image layers and pools. */
const S3 = 's3';

interface NodeEndpointsProps {
  readonly vpc: ec2.IVpc;
  readonly subnets?: ec2.SubnetSelection;
  readonly existingServices: readonly string[];
}

export function checkServiceNames(names: readonly string[]): void {
  const known = [S3, ...interfaceServices().map(({ shortName }) => shortName)];
  const unknown = names.find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw new InputError(`existingServices has ${quote(unknown)}; choose from ${known.join(', ')}`);
}

/** The endpoints of the services that instances call. Private DNS allows a VPC only one set. */
export class NodeEndpoints extends Construct {
  static isNodeEndpoints(x: unknown): x is NodeEndpoints {
    return isMarked(x, 'NodeEndpoints');
  }

  readonly vpcId: string;

  constructor(scope: Construct, id: string, { vpc, subnets, existingServices }: NodeEndpointsProps) {
    super(scope, id);
    this.vpcId = vpc.vpcId;
    mark(this, 'NodeEndpoints');
    if (!existingServices.includes(S3)) {
      new ec2.GatewayVpcEndpoint(this, S3, { vpc, service: ec2.GatewayVpcEndpointAwsService.S3 });
    }
    const services = interfaceServices().filter(({ shortName }) => !existingServices.includes(shortName));
    if (services.length === 0) return;

    // Private DNS sends the whole VPC's calls here, so admitting only the instances would cut others off.
    const group = new ec2.SecurityGroup(this, 'SecurityGroup', { vpc, allowAllOutbound: false });
    group.addIngressRule(ec2.Peer.ipv4(cidrOf(vpc)), ec2.Port.HTTPS, 'The VPC');
    acknowledge(group, 'EC23', "It admits the VPC's own range, a reference that the rule cannot read.");
    for (const service of services) {
      new ec2.InterfaceVpcEndpoint(this, service.shortName, {
        vpc,
        service,
        subnets: { ...subnets, onePerAz: true },
        securityGroups: [group],
        open: false,
      });
    }
  }
}

function cidrOf(vpc: ec2.IVpc): string {
  try {
    return vpc.vpcCidrBlock;
  } catch {
    throw new InputError(`the endpoints must admit the VPC's range; import ${vpc.node.path} with its vpcCidrBlock`);
  }
}
