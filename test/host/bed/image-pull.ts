import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { REGISTRY_HOST } from '../../../lib/model/names';
import type { Docker } from './docker';

/* The ECS agent's default pull behaviour (docker_task_engine.go, and the tries in docker_client.go). */

const MANIFEST_TRIES = 9;
const PULL_TRIES = 5;
/** The real pauses grow to five seconds and stay there. */
const PAUSE_MS = 200;

/** Machines here share one loopback interface, so each serves its image at an address of its own. */
export function privateLoopback(): string {
  return [127, randomInt(1, 255), randomInt(256), randomInt(1, 255)].join('.');
}

/**
 * Resolves the tag to a digest, pulls by that, and tags the result, even if Docker has the image.
 * Returns the first error, after which the ECS agent goes on with whatever image Docker has.
 *
 * @param loopback the address that stands for this machine's 127.0.0.1
 */
export async function pullAsEcsDoes(docker: Docker, image: string, loopback: string): Promise<string | undefined> {
  const source = image.replace(`${REGISTRY_HOST}:`, `${loopback}:`);
  let reference = source;
  const manifestError = await failureOf(MANIFEST_TRIES, async () => {
    const { Descriptor } = await docker.api('GET', `/distribution/${source}/json`);
    reference = source.replace(/:[\w.-]+$/, `@${Descriptor.digest}`);
  });
  const pullError = await failureOf(PULL_TRIES, async () => {
    await docker.api('POST', `/images/create?fromImage=${reference}`);
    await docker.api('POST', `/images/${reference}/tag?repo=${image}`);
  });
  if (manifestError) return `CannotPullImageManifestError: ${manifestError}`;
  return pullError && `CannotPullContainerError: ${pullError}`;
}

async function failureOf(tries: number, step: () => Promise<void>): Promise<string | undefined> {
  try {
    await step();
  } catch (error) {
    return tries === 1 ? error.message : sleep(PAUSE_MS).then(() => failureOf(tries - 1, step));
  }
}
