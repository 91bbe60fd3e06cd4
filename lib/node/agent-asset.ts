import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { Asset } from 'aws-cdk-lib/aws-s3-assets';
import type { Construct } from 'constructs';
import { invalid } from '../private/validation';

const BUNDLE = path.join(__dirname, '../../bundle');

/** The archive of the agent that instances download. */
export class AgentAsset extends Asset {
  public readonly archiveArn: string;
  public readonly sha256: string;
  /** As the agent reports it in its status. */
  public readonly agentBuild: string;

  constructor(scope: Construct, id: string) {
    const archive = path.join(BUNDLE, 'agent.tar.gz');
    if (!fs.existsSync(archive)) {
      throw invalid(scope, `${archive} is missing; reinstall cdk-ecs-hpc, or in a clone of it run "npm run bundle"`);
    }
    super(scope, id, { path: archive });
    this.archiveArn = this.bucket.arnForObjects(this.s3ObjectKey);
    this.sha256 = createHash('sha256').update(fs.readFileSync(archive)).digest('hex');
    this.agentBuild = JSON.parse(fs.readFileSync(path.join(BUNDLE, 'agent/build.json'), 'utf8')).build;
  }
}
