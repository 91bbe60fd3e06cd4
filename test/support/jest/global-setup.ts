import '../offline';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';

/** Workers inherit this process's environment, which the first import has taken offline. */
export default function setUp(): void {
  // The CDK records a stack trace for each resource, which jest's source maps make slow.
  process.env.CDK_CONTEXT_JSON = JSON.stringify({ 'aws:cdk:disable-creation-stack-traces': true });

  const assemblies = fs.mkdtempSync(path.join(os.tmpdir(), 'shared-assemblies-'));
  process.env.SHARED_ASSEMBLIES = assemblies;
  process.once('exit', () => fs.rmSync(assemblies, { recursive: true, force: true }));
}
