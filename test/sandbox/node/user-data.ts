import * as path from 'node:path';

const ECS_CONFIG = '/etc/ecs/ecs.config';
export const ECS_DROP_INS = '/etc/systemd/system/ecs.service.d/';
const HEREDOC = /^\s*cat\s(?=.*?<<-?\s*(?<quote>['"]?)(?<end>\w+)\k<quote>)(?=.*?(?<mode>>>?)\s*(?<file>\/[^\s<]+))/;
const ECHO = /^\s*echo\s+(?<text>.*?)\s*(?<mode>>>?)\s*(?<file>\/\S+)\s*$/;
const COPY = /^\s*cp\s+(?<from>\/\S+)\s+(?<file>\/\S+)\s*$/;

/** A MIME archive's base64 parts, in the clear (cloud-init's "User-data formats"). */
function decodeParts(userData: string): string {
  return userData.replace(/^Content-Transfer-Encoding: base64\n\n([A-Za-z0-9+/=\n]+)$/gm, (_, part) =>
    Buffer.from(part, 'base64').toString(),
  );
}

function unquote(words: string): string {
  return words.replace(
    /'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)/g,
    (_, single, double, escaped) => single ?? escaped ?? double.replace(/\\(["\\$`])/g, '$1'),
  );
}

/**
 * The ECS agent's and our agent's configuration files and boot scripts, as user data would write them with `cat`, `echo` and `cp`.
 * It is only read: running it would change this machine.
 */
export function filesWrittenBy(userData: string): Record<string, string> {
  const files: Record<string, string> = {};
  const write = ({ file, mode }: Record<string, string>, text: string) => {
    const target = path.posix.normalize(file);
    files[target] = (mode === '>>' ? (files[target] ?? '') : '') + text;
  };
  const lines = decodeParts(userData).split('\n');
  for (let index = 0; index < lines.length; index++) {
    const [heredoc, echo, copy] = [HEREDOC, ECHO, COPY].map((pattern) => pattern.exec(lines[index])?.groups);
    if (heredoc) {
      const end = lines.indexOf(heredoc.end, index + 1);
      if (end < 0) throw new Error(`user data never ends the here-document for ${heredoc.file}`);
      write(heredoc, [...lines.slice(index + 1, end), ''].join('\n'));
      index = end;
    } else if (echo) write(echo, `${unquote(echo.text)}\n`);
    else if (copy && files[copy.from]) write(copy, files[copy.from]);
  }
  return Object.fromEntries(
    Object.entries(files).filter(
      ([file]) => file === ECS_CONFIG || file.startsWith(ECS_DROP_INS) || /^\/(etc|opt)\/ecs-hpc\//.test(file),
    ),
  );
}
