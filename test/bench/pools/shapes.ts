const MIB = 2 ** 20;

/** A dataset, and how the network treats its readers. Its name is its prefix in the bucket. */
export interface Shape {
  readonly files: number;
  readonly fileBytes: number;
  /** Before the first byte of each response. */
  readonly waitMs: number;
  /** The most that one connection is given. */
  readonly bytesPerSecond?: number;
  /** The ETags are MD5 digests. Otherwise the objects are under a KMS key, and no reader has anything to verify. */
  readonly isVerifiable?: boolean;
  readonly rounds: number;
}

const SHARDS = { files: 8, fileBytes: 256 * MIB, waitMs: 0, rounds: 5 };

export const SHAPES = {
  shards: SHARDS,
  verified: { ...SHARDS, isVerifiable: true },
  // A 25th of what S3 gives a connection, since two cores take about a 25th of 100 Gbit/s. The clock sets its time.
  capped: { files: 30, fileBytes: 128 * MIB, waitMs: 30, bytesPerSecond: 2 * MIB, rounds: 1 },
  small: { files: 10_000, fileBytes: 64 * 1024, waitMs: 30, rounds: 3 },
} satisfies Record<string, Shape>;

const PIECE_BYTES = 256 * 1024;
/** Of a length that divides no range, so that a misplaced one shows. */
const PERIOD = PIECE_BYTES + 7;
const TWO_PERIODS = Buffer.alloc(2 * PERIOD).map((_, index) => Math.imul((index % PERIOD) ** 2, 0x9e3779b1) >>> 24);

/** The bytes from `start` up to `end` of every object. */
export function* contentOf(start: number, end: number): Generator<Uint8Array> {
  for (let at = start; at < end; at += PIECE_BYTES) {
    yield TWO_PERIODS.subarray(at % PERIOD, (at % PERIOD) + Math.min(PIECE_BYTES, end - at));
  }
}
