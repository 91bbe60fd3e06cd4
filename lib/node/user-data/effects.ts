import { NODE_PATHS } from '../../model/layout';
import { DryRun } from '../../shell/dry-run';

/** What the visible text of user data does, its parts taken in cloud-init's order. */
export function dryRunOf(userData: string): DryRun {
  const parts = partsOf(userData);
  const configs = parts.filter(({ type }) => type === 'text/cloud-config').map(({ body }) => body);
  const scripts = parts.filter(({ type, body }) => /shellscript|boothook/.test(type) && !/^#!(?!.*sh\b)/.test(body));

  const run = new DryRun();
  for (const entry of configs.flatMap((config) => itemsOf(config, 'write_files'))) {
    const lines = entry.match(/(?<=^\s*)\w+=.*/gm) ?? [];
    const [, path] = /\bpath: *["']?([^\s"']+)/.exec(entry) ?? [];
    if (path === NODE_PATHS.ecsConfig) run.write(NODE_PATHS.ecsConfig, `${lines.join('\n')}\n`, true);
  }
  const runCommandsOf = (key: string) =>
    run.runScript(configs.flatMap((config) => itemsOf(config, key).map(commandOf)).join('\n'));
  runCommandsOf('bootcmd');
  for (const { body } of scripts) run.runScript(body);
  runCommandsOf('runcmd');
  return run;
}

function partsOf(userData: string): { type: string; body: string }[] {
  const [, boundary] = /^Content-Type: multipart\/mixed; boundary="(.*)"/.exec(userData) ?? [];
  if (boundary === undefined) return [{ type: 'text/x-shellscript', body: userData }];
  return userData.split(`\n--${boundary}`).map((part) => ({
    type: /^Content-Type: ([^;\n]*)/m.exec(part)?.[1] ?? '',
    body: part.slice(part.indexOf('\n\n') + 2),
  }));
}

/** The items of a list at the top of a YAML document, where it is written with dashes. */
function itemsOf(yaml: string, key: string): string[] {
  const [, list = ''] = new RegExp(`^${key}:.*\\n((?:[-# ].*\\n|\\n)*)`, 'm').exec(`${yaml}\n`) ?? [];
  const [dash] = /^ *- /m.exec(list) ?? [];
  return dash ? list.split(new RegExp(`^${dash}`, 'm')).slice(1) : [];
}

/** An item of `runcmd` is a list of words, a block of lines, or one line. */
function commandOf(item: string): string {
  const text = item.trim();
  if (/^\[.*\]$/.test(text) && text.includes(',')) {
    return (text.slice(1, -1).match(/"(?:[^"\\]|\\.)*"|'[^']*'|[^,\s]+/g) ?? []).join(' ');
  }
  if (text.startsWith('|')) return text.replace(/^.*\n?/, '').replace(/^ +/gm, '');
  if (/^'.*'$/.test(text)) return text.slice(1, -1).replaceAll("''", "'");
  return /^".*"$/.test(text) ? text.slice(1, -1).replace(/\\(["\\])/g, '$1') : text;
}
