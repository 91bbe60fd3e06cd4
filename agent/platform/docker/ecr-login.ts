import * as fs from 'node:fs';
import * as path from 'node:path';
import type { Host } from '../host';

const ECR_REGISTRY = /^(\d{12}\.dkr[.-]ecr(?:-fips)?\.([a-z0-9-]+)\.[a-z0-9.-]+)\//;

/**
 * For an image in ECR, returns a configuration folder with which Docker pulls as the instance role.
 * The password never passes a command line. It comes from the AWS CLI, which spares the agent ECR's SDK.
 *
 * @param privateFolder is created, and is the caller's to remove
 */
export async function ecrLogin(host: Host, image: string, privateFolder: string): Promise<string | undefined> {
  const [, registry, region] = ECR_REGISTRY.exec(image) ?? [];
  if (!registry || !region) return undefined;
  const password = (await host.mustRun('aws', ['ecr', 'get-login-password', '--region', region])).trim();
  const auths = { [registry]: { auth: Buffer.from(`AWS:${password}`).toString('base64') } };
  fs.mkdirSync(privateFolder, { recursive: true, mode: 0o700 });
  fs.writeFileSync(path.join(privateFolder, 'config.json'), JSON.stringify({ auths }), { mode: 0o600 });
  return privateFolder;
}
