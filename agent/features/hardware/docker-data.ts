import * as fs from 'node:fs';
import { logBoot } from '../../platform/boot-log';
import { DockerCli } from '../../platform/docker/cli';
import { ensureFolder } from '../../platform/folders';
import type { Host } from '../../platform/host';
import { MOUNT } from './instance-store';

/*
 * Docker has started before the boot does, on the root volume. A bind mount over its folder changes no setting that
 * outlasts the boot, so Docker can always start, whatever has become of the disks.
 */

/** Not `docker`: on its way down, Docker may unmount a folder whose name its own path ends in. */
const DATA = `${MOUNT}/docker-data`;
const CARRIED = `${MOUNT}/docker-images.tar`;
/** Keeps a boot that an operator runs again from restarting Docker under tasks. */
const MOVED = '/run/ecs-hpc/docker-moved';
const RESTART_TIMEOUT_MS = 5 * 60_000;
/** ecs-init and the ECS agent load their own images from files whenever Docker lacks them. */
const LOADED_BY_ECS = /^amazon\/amazon-ecs-/;

/** Has Docker keep its data on the mounted instance store. It restarts Docker, so it is for boot only. */
export async function moveDockerData(host: Host): Promise<void> {
  if (fs.existsSync(host.path(MOVED))) return;
  const docker = new DockerCli(host);
  const { folder, isInContainerd } = await docker.storage();
  if (isInContainerd) {
    logBoot("Docker's data stays on the root volume, since this Docker keeps its images in containerd");
    return;
  }
  const [data, carried] = [host.path(DATA), host.path(CARRIED)];
  if (!fs.existsSync(data)) {
    const images = (await docker.imagesFromNoRegistry()).filter((name) => !LOADED_BY_ECS.test(name));
    if (images.length > 0) await docker.save(images, carried);
    ensureFolder(host, data, 0o710);
  }
  if (!isSameFolder(data, folder)) await host.mustRun('mount', ['--bind', data, folder]);
  // The volume has neither, and containers expect both of their own volumes.
  await host.mustRun('mount', ['-o', 'remount,bind,suid,dev', folder]);
  // Docker's unit allows three starts a minute. User data may have used some, and IPC pools need one more.
  await host.run('systemctl', ['reset-failed', 'docker']);
  // ecs.service is part of docker.service, so a stop would cancel the start that is queued for it. A restart does not.
  await host.mustRun('systemctl', ['restart', 'docker'], { timeoutMs: RESTART_TIMEOUT_MS });
  if (fs.existsSync(carried)) {
    await docker.load(carried);
    fs.rmSync(carried);
  }
  fs.mkdirSync(host.path('/run/ecs-hpc'), { recursive: true });
  fs.writeFileSync(host.path(MOVED), '');
  logBoot("Docker's data is on the instance store");
}

function isSameFolder(a: string, b: string): boolean {
  const [left, right] = [fs.statSync(a), fs.statSync(b, { throwIfNoEntry: false })];
  return left.dev === right?.dev && left.ino === right.ino;
}
