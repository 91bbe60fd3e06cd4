/* The block that the agent keeps at the end of /etc/ecs/ecs.config. */

const BEGIN = '# BEGIN cdk-ecs-hpc: written at each boot from the lines outside this block';
const END = '# END cdk-ecs-hpc';
const MARKER = /^\s*# (BEGIN|END) cdk-ecs-hpc/;
/** The first lines of every block. */
const OPENING = /^ECS_CLUSTER=.*\s+ECS_RESERVED_MEMORY=\d+\s+ECS_INSTANCE_ATTRIBUTES=.*"hpc\.capacity"/;

/** Whether a boot has written to the file before. */
export const hasBlock = (text: string) => text.split('\n').some((line) => MARKER.test(line));

export function withLines(text: string, lines: readonly string[]): string {
  return `${text}${/(^|\n)$/.test(text) ? '' : '\n'}${lines.map((line) => `${line}\n`).join('')}`;
}

export function withBlock(text: string, settings: Record<string, string | number>): string {
  return withLines(text, [BEGIN, ...Object.entries(settings).map(([name, value]) => `${name}=${value}`), END]);
}

/**
 * The user's own lines. An edit can cost a block its markers. It then ends at the first line that is not one of
 * `ourNames`, or that repeats one: what we reserved must not count as theirs, nor their lines as ours.
 */
export function withoutBlocks(text: string, ourNames: () => string[]): string {
  const lines = text.split(/(?<=\n)/);
  const markers = lines.map((line) => MARKER.exec(line)?.[1]);
  let theirs = '';
  for (let at = 0; at < lines.length; ) {
    const next = markers.findIndex((marker, index) => index > at && marker);
    if (markers[at] === 'BEGIN' && markers[next] === 'END') at = next + 1;
    else if (markers[at] === 'END') at++;
    else if (markers[at] === 'BEGIN' || OPENING.test(lines.slice(at, at + 3).join(''))) {
      const unseen = new Set(ourNames());
      if (markers[at]) at++;
      while (unseen.delete(lines[at]?.split('=')[0] ?? '')) at++;
    } else theirs += lines[at++];
  }
  return theirs;
}
