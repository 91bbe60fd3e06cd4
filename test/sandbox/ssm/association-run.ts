import { type Account, lastSegment } from '../account';
import { type Access, tagKeys } from '../api';
import type { Iam } from '../iam';
import type { Instance } from '../node/instance';
import { type Documents, renderScript } from './documents';
import { Invocation } from './invocation';
import type { Parameters } from './parameters';

export interface Services {
  readonly account: Account;
  readonly iam: Iam;
  readonly documents: Documents;
  readonly parameters: Parameters;
}

/** In the shape of the SDK's `CreateAssociationRequest`. */
export interface AssociationRequest {
  readonly Name: string;
  readonly AssociationName?: string;
  readonly DocumentVersion?: string;
  readonly Parameters?: Record<string, string[]>;
  readonly Targets?: { Key: string; Values: string[] }[];
  readonly ScheduleExpression?: string;
  readonly ApplyOnlyAtCronInterval?: boolean;
  readonly MaxConcurrency?: string;
  readonly MaxErrors?: string;
  readonly AssociationDispatchAssumeRole?: string;
  readonly Tags?: { Key: string; Value: string }[];
}

export function scriptOf({ Name, DocumentVersion, Parameters }: AssociationRequest, services: Services) {
  const { content } = services.documents.get(Name, DocumentVersion);
  return renderScript(content, Parameters, (name) => services.parameters.valueOf(name));
}

/** One run on one node, as the SSM agent does it (agent/association/processor/processor.go). */
export class AssociationRun {
  /** As State Manager knows it. A node that may not report stays `Pending`. */
  status: 'Pending' | 'Success' | 'Failed' | 'Skipped' = 'Pending';
  phase: 'waiting' | 'running' | 'over' = 'waiting';
  /** The script's two streams, or why it did not run. */
  output = '';
  /** The SSM agent's calls that the node's role did not allow. */
  readonly denied = new Set<string>();
  readonly createdAt = Date.now();

  constructor(
    readonly instance: Instance,
    private readonly association: { readonly id: string; readonly request: AssociationRequest },
    private readonly services: Services,
  ) {}

  /** Without this call the node never learns of the association. */
  isKnownToNode(): boolean {
    return this.may('ssm:ListInstanceAssociations', this.instanceAccess());
  }

  skip(): void {
    this.status = 'Skipped';
    this.phase = 'over';
  }

  async start(): Promise<void> {
    this.phase = 'running';
    const succeeded = await this.execute().catch((error) => {
      this.output = error.message;
      return false;
    });
    const association = { resource: this.services.account.arn('ssm', `association/${this.association.id}`) };
    if (this.may('ssm:UpdateInstanceAssociationStatus', association, this.instanceAccess())) {
      this.status = succeeded ? 'Success' : 'Failed';
    }
    // The agent goes on without it.
    this.may('ssm:PutComplianceItems', this.instanceAccess());
    this.phase = 'over';
  }

  private async execute(): Promise<boolean> {
    const { id, request } = this.association;
    this.checkDispatchRole();
    if (!this.may('ssm:GetDocument', this.services.documents.access(request.Name))) {
      throw new Error(`the node may not get the document ${request.Name}`);
    }
    const script = scriptOf(request, this.services);
    // The same in every run: the agent takes it from a message id that it makes of the association's (parser.go).
    const invocation = new Invocation(this.instance, { ...script, env: { ...script.env, SSM_COMMAND_ID: id } });
    await invocation.run();
    const { StandardOutputContent, StandardErrorContent } = invocation.full();
    this.output = (StandardOutputContent + StandardErrorContent).trim();
    return invocation.status === 'Success';
  }

  /** The SDK says only that the role calls the "required APIs". That SendCommand is one is a guess. */
  private checkDispatchRole(): void {
    const { iam, documents } = this.services;
    const { Name, AssociationDispatchAssumeRole: arn } = this.association.request;
    if (!arn) return;
    const role = { name: lastSegment(arn), principal: lastSegment(arn), arn };
    for (const access of [documents.access(Name), this.instanceAccess()]) {
      if (iam.allows(role, { action: 'ssm:SendCommand', ...access })) continue;
      throw new Error(`the dispatch role may not perform ssm:SendCommand on ${access.resource}`);
    }
  }

  private instanceAccess(): Access {
    const resource = this.services.account.arn('ec2', `instance/${this.instance.id}`);
    return { resource, context: tagKeys(this.instance.tags, 'aws:ResourceTag', 'ssm:resourceTag') };
  }

  /** Resource types from the Service Authorization Reference. */
  private may(action: string, ...accesses: Access[]): boolean {
    const { iam } = this.services;
    const caller = iam.callerOf(this.instance.credentials.accessKeyId);
    const allowed = accesses.every((access) => iam.allows(caller, { action, ...access }));
    if (!allowed) this.denied.add(action);
    return allowed;
  }
}
