import * as fs from 'node:fs';
import * as path from 'node:path';
import type { Docker } from './docker';

/* Amazon Linux's docker.service: it runs `dockerd $OPTIONS $DOCKER_ADD_RUNTIMES`. */

const SETTINGS = 'etc/sysconfig/docker';

export function installDockerUnit(root: string): void {
  fs.mkdirSync(path.dirname(path.join(root, SETTINGS)), { recursive: true });
  fs.writeFileSync(path.join(root, SETTINGS), 'OPTIONS="--log-level warn"\n');
}

/** Restarts Docker with the node's own settings, and a flag for each program in /etc/docker-runtimes.d. */
export function restartDockerUnit(root: string, docker: Docker): Promise<void> {
  const [folder, launchers, configFile] = ['etc/docker-runtimes.d', 'run/runtimes', 'etc/docker/daemon.json'].map(
    (each) => path.join(root, each),
  );
  fs.mkdirSync(launchers, { recursive: true });
  const runtimes = fs.readdirSync(folder).map((name) => {
    // containerd, which runs it, knows nothing of the node's root.
    const script = `#!/bin/sh\nECS_HPC_ROOT='${root}' ECS_HPC_NODE='${process.execPath}' exec '${folder}/${name}' "$@"\n`;
    fs.writeFileSync(path.join(launchers, name), script, { mode: 0o755 });
    return `--add-runtime=${name}=${launchers}/${name}`;
  });
  const [, options] = /^OPTIONS="(.*)"$/m.exec(fs.readFileSync(path.join(root, SETTINGS), 'utf8'));
  return docker.restart({
    flags: [...options.split(' ').filter(Boolean), ...runtimes],
    config: fs.existsSync(configFile) ? JSON.parse(fs.readFileSync(configFile, 'utf8')) : {},
  });
}
