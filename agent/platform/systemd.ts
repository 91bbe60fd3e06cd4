import type { Host } from './host';

/**
 * Has systemd kill this process unless it calls again within `withinMs`. Node cannot write to systemd's datagram
 * socket itself. The limit is sent, and not set in the unit, since the unit may also run a build that sends nothing.
 */
export async function feedSystemdWatchdog(host: Host, withinMs: number): Promise<void> {
  if (!process.env.NOTIFY_SOCKET) return;
  await host.run('systemd-notify', [`WATCHDOG_USEC=${withinMs * 1000}`, 'WATCHDOG=1'], { timeoutMs: 10_000 });
}
