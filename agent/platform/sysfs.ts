import * as fs from 'node:fs';
import * as path from 'node:path';
import { idSet, parseIdList, parseIdMask } from '../../lib/model/cpu-set';

/** A folder of sysfs. Which files exist, or can be read, depends on the kernel and the firmware, so none must. */
export class SysfsFolder {
  constructor(readonly location: string) {}

  get exists(): boolean {
    return fs.existsSync(this.location);
  }

  folder(name: string): SysfsFolder {
    return new SysfsFolder(path.join(this.location, name));
  }

  entries(): string[] {
    return orNothing(() => fs.readdirSync(this.location).sort()) ?? [];
  }

  /** The numbers of the entries such as `cpu0` and `cpu12`. */
  numbered(prefix: string): number[] {
    const pattern = new RegExp(`^${prefix}\\d+$`);
    return idSet(this.entries().flatMap((name) => (pattern.test(name) ? [Number(name.slice(prefix.length))] : [])));
  }

  text(name: string): string | undefined {
    // Some kernels end a list with a NUL.
    return orNothing(() => fs.readFileSync(path.join(this.location, name), 'utf8').replaceAll('\0', '').trim());
  }

  /** Nothing for -1 too, by which the kernel says that it does not know. */
  number(name: string): number | undefined {
    const text = this.text(name);
    return text && /^\d+$/.test(text) ? Number(text) : undefined;
  }

  /** A set from the file in list form, or else from the one in mask form, which is all that old kernels have. */
  ids(listName: string, maskName?: string): number[] | undefined {
    const read = (name: string | undefined, parse: (text: string) => number[]) => {
      const text = name && this.text(name);
      return text === undefined ? undefined : orNothing(() => parse(text));
    };
    return read(listName, parseIdList) ?? read(maskName, parseIdMask);
  }
}

function orNothing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
