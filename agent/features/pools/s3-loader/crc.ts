import * as zlib from 'node:zlib';

/* S3's three CRCs. All are bit-reflected, and start from and end by inverting every bit. */

const PARAMETERS = {
  crc32: { bits: 32n, polynomial: 0xedb88320n },
  crc32c: { bits: 32n, polynomial: 0x82f63b78n },
  crc64nvme: { bits: 64n, polynomial: 0x9a6c9329ac4bc9b5n },
};

export type CrcName = keyof typeof PARAMETERS;

export function isCrc(name: string): name is CrcName {
  return Object.hasOwn(PARAMETERS, name);
}

function timesX(value: bigint, name: CrcName): bigint {
  return value & 1n ? (value >> 1n) ^ PARAMETERS[name].polynomial : value >> 1n;
}

function multiply(left: bigint, right: bigint, name: CrcName): bigint {
  let product = 0n;
  for (let bit = PARAMETERS[name].bits - 1n, term = right; bit >= 0n; bit--, term = timesX(term, name)) {
    if ((left >> bit) & 1n) product ^= term;
  }
  return product;
}

/** What a CRC is multiplied by when `length` bytes follow: x to the power of their bits. */
function shiftFor(length: number, name: CrcName): bigint {
  let power = 1n << (PARAMETERS[name].bits - 1n);
  for (let rest = BigInt(length), square = power >> 8n; rest > 0n; rest >>= 1n) {
    if (rest & 1n) power = multiply(power, square, name);
    square = multiply(square, square, name);
  }
  return power;
}

function toHex(value: bigint, name: CrcName): string {
  return value.toString(16).padStart(Number(PARAMETERS[name].bits) / 4, '0');
}

/** The CRC of consecutive pieces, from the CRC of each, so that pieces can be summed in parallel. */
export function combineCrcs(name: CrcName, pieces: readonly { digest: string; length: number }[]): string {
  const shifts = new Map<number, bigint>();
  let whole = 0n;
  for (const { digest, length } of pieces) {
    if (whole !== 0n) {
      const shift = shifts.get(length) ?? shiftFor(length, name);
      shifts.set(length, shift);
      whole = multiply(whole, shift, name);
    }
    whole ^= BigInt(`0x${digest}`);
  }
  return toHex(whole, name);
}

const tables = new Map<CrcName, Int32Array>();

/** Entry `256 * n + byte` is the effect of a byte that `n` more follow, as a low and a high word. */
function tableFor(name: CrcName): Int32Array {
  const known = tables.get(name);
  if (known) return known;
  const table = new Int32Array(8 * 256 * 2);
  for (let byte = 0; byte < 256; byte++) {
    let value = BigInt(byte);
    for (let following = 0; following < 8; following++) {
      for (let bit = 0; bit < 8; bit++) value = timesX(value, name);
      table.set([Number(value & 0xffffffffn), Number(value >> 32n)], 2 * (256 * following + byte));
    }
  }
  tables.set(name, table);
  return table;
}

/** Eight bytes at a step, in 32-bit words, since V8 keeps those in registers and BigInts on the heap. */
function advance(state: Int32Array, table: Int32Array, data: Uint8Array): void {
  const view = new DataView(data.buffer, data.byteOffset, data.length);
  const at = (index: number) => table[index] as number;
  let low = state[0] as number;
  let high = state[1] as number;
  let offset = 0;
  for (const last = data.length - 8; offset <= last; offset += 8) {
    low ^= view.getInt32(offset, true);
    high ^= view.getInt32(offset + 4, true);
    const a = 3584 + ((low << 1) & 510);
    const b = 3072 + ((low >>> 7) & 510);
    const c = 2560 + ((low >>> 15) & 510);
    const d = 2048 + ((low >>> 23) & 510);
    const e = 1536 + ((high << 1) & 510);
    const f = 1024 + ((high >>> 7) & 510);
    const g = 512 + ((high >>> 15) & 510);
    const h = (high >>> 23) & 510;
    low = at(a) ^ at(b) ^ at(c) ^ at(d) ^ at(e) ^ at(f) ^ at(g) ^ at(h);
    high = at(a + 1) ^ at(b + 1) ^ at(c + 1) ^ at(d + 1) ^ at(e + 1) ^ at(f + 1) ^ at(g + 1) ^ at(h + 1);
  }
  for (; offset < data.length; offset++) {
    const entry = ((low ^ view.getUint8(offset)) & 255) << 1;
    low = ((low >>> 8) | (high << 24)) ^ at(entry);
    high = (high >>> 8) ^ at(entry + 1);
  }
  state[0] = low;
  state[1] = high;
}

/** The part of `crypto.Hash` that the loader uses. */
export interface Digester {
  update(data: Uint8Array): unknown;
  digest(encoding: 'hex'): string;
}

export function createCrc(name: CrcName): Digester {
  if (name === 'crc32') {
    let value = 0;
    return { update: (data) => (value = zlib.crc32(data, value)), digest: () => toHex(BigInt(value), name) };
  }
  const table = tableFor(name);
  const { bits } = PARAMETERS[name];
  const state = Int32Array.of(-1, bits === 64n ? -1 : 0);
  return {
    update: (data) => advance(state, table, data),
    digest: () => toHex(BigInt.asUintN(Number(bits), ~Buffer.from(state.buffer).readBigUInt64LE()), name),
  };
}
