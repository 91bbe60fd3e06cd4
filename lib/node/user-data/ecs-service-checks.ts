import type { Finding } from '../../private/validation';
import type { Call } from '../../shell/dry-run';

/*
 * ecs.service is ordered after cloud-final.service, which runs user data. Its start is queued by then, so user data
 * that waits for it waits for itself, and user data that stops it cancels that start. It is also PartOf
 * docker.service: stopping Docker cancels the start too, while restarting Docker leaves it queued.
 */

const STARTS = ['start', 'restart', 'reload-or-restart'];
const START_LATER = 'systemctl start --no-block ecs';
const INTROSPECTION_PORT = ':51678';

export function ecsServiceFindings(calls: readonly Call[]): Finding[] {
  const findings: Finding[] = [];
  let stoppedBy: Call | undefined;
  for (const call of calls) {
    const { starts, stops, asks, units } = serviceRequestOf(call);
    const waits = !call.background && !call.args.includes('--no-block');
    if (starts && waits && units.includes('ecs')) {
      findings.push({
        message: `the user data runs "${textOf(call)}", which never returns, because ECS starts only after user data has ended; remove it, since ECS starts by itself, or use "${START_LATER}"`,
        warning: call.certain ? undefined : 'userDataMayFail',
      });
    }
    const polls = (asks && units.includes('ecs')) || call.args.some((word) => word.includes(INTROSPECTION_PORT));
    if (polls && waits && call.inLoop && call.program !== 'echo') {
      findings.push({
        message: `the user data runs "${textOf(call)}" in a loop, but ECS starts only after user data has ended; wait in a systemd unit that has After=ecs.service, and start that with --no-block`,
        warning: 'userDataMayFail',
      });
    }
    if (starts && units.includes('ecs')) stoppedBy = undefined;
    if (stops && (units.includes('ecs') || units.includes('docker')) && !isOurs(call)) stoppedBy = call;
  }
  if (stoppedBy) {
    findings.push({
      message: `the user data runs "${textOf(stoppedBy)}", after which ECS does not start by itself; end it with "${START_LATER}"`,
      warning: 'userDataMayFail',
    });
  }
  return findings;
}

const textOf = ({ program, args }: Call) => [program, ...args].join(' ');

/** What the agent's own lines do when they cannot write their files. */
const isOurs = (call: Call) => !call.certain && textOf(call) === 'systemctl disable --now --no-reload ecs';

function serviceRequestOf({ program, args }: Call) {
  const operands = args.filter((word) => !word.startsWith('-'));
  const words = { systemctl: operands, service: operands.slice(0, 2).reverse() };
  const [verb = '', ...units] = program === 'systemctl' || program === 'service' ? words[program] : [];
  const now = args.includes('--now');
  return {
    starts: STARTS.includes(verb) || (now && (verb === 'enable' || verb === 'reenable')),
    stops: verb === 'stop' || verb === 'mask' || (now && verb === 'disable'),
    asks: verb === 'is-active' || verb === 'status',
    units: units.map((unit) => unit.replace(/\.(service|socket)$/, '')),
  };
}
