import type { Manifest } from '../manifest';

export type Sealed = Pick<Manifest, 'fingerprint'> & { readonly bytes: number };

/** Where a version's data is. */
export interface Backing {
  /** Mounts it, with an empty folder for the data. */
  create(): Promise<void>;
  /** Makes the files read-only, and says how much of its size is in use. */
  seal(): Promise<Sealed>;
  resize(size: number): Promise<void>;
}
