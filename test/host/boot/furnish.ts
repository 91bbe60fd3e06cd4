import * as fs from 'node:fs';
import * as path from 'node:path';

const UNITS = 'etc/systemd/system';

/** Behaves as the ecs-init package's unit does: it follows Docker's restarts, and has two commands before its own. */
const ECS_SERVICE = `[Unit]
Wants=docker.service
PartOf=docker.service
After=docker.service cloud-final.service
[Service]
Restart=on-failure
RestartPreventExitStatus=5
RestartSec=10s
EnvironmentFile=-/etc/ecs/ecs.config
ExecStartPre=/bin/systemctl --quiet is-active docker
ExecStartPre=/usr/libexec/ecs-agent pre-start
ExecStart=/usr/libexec/ecs-agent
[Install]
WantedBy=multi-user.target
`;

const CLOUD_INIT = `datasource_list: [NoCloud]
network: {config: disabled}
cloud_init_modules: [bootcmd]
cloud_config_modules: [runcmd]
cloud_final_modules: [scripts-user]
`;

export function writeInto(root: string, file: string, content: string, mode = 0o644): void {
  fs.mkdirSync(path.dirname(path.join(root, file)), { recursive: true });
  fs.writeFileSync(path.join(root, file), content, { mode });
}

export function enableUnit(root: string, name: string, content: string): void {
  writeInto(root, `${UNITS}/${name}`, content);
  fs.symlinkSync(`../${name}`, path.join(root, UNITS, 'multi-user.target.wants', name));
}

/** Makes a Debian root into an ECS instance at its first boot. Every process there gets `env`. */
export function furnish(root: string, instance: { id: string; userData: string; env: Record<string, string> }): void {
  const script = (name: string, target: string) =>
    writeInto(root, target, fs.readFileSync(path.join(__dirname, 'guest-files', name), 'utf8'), 0o755);
  script('dnf.sh', 'usr/bin/dnf');
  script('ecs-agent.sh', 'usr/libexec/ecs-agent');
  script('run-commands.sh', 'usr/libexec/run-commands');
  enableUnit(root, 'ecs.service', ECS_SERVICE);
  enableUnit(root, 'run-commands.service', '[Service]\nExecStart=/usr/libexec/run-commands\n');
  for (const folder of ['etc/ecs', 'var/lib/rpm']) fs.mkdirSync(path.join(root, folder));

  writeInto(root, 'etc/cloud/cloud.cfg.d/99-test.cfg', CLOUD_INIT);
  writeInto(root, 'var/lib/cloud/seed/nocloud/meta-data', `instance-id: ${instance.id}\n`);
  writeInto(root, 'var/lib/cloud/seed/nocloud/user-data', instance.userData);
  // Only Debian and Ubuntu order user data after multi-user.target, which would be a cycle with ecs.service.
  const cloudFinal = fs.readFileSync(path.join(root, 'lib/systemd/system/cloud-final.service'), 'utf8');
  writeInto(root, `${UNITS}/cloud-final.service`, cloudFinal.replace('After=multi-user.target\n', ''));

  const settings = Object.entries(instance.env).map(([name, value]) => `DefaultEnvironment="${name}=${value}"\n`);
  writeInto(root, 'etc/systemd/system.conf.d/test.conf', `[Manager]\n${settings.join('')}`);
}
