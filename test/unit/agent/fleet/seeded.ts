/** Numbers from 0 to 1 that are the same for the same seed, by Park and Miller's generator. */
export function seeded(seed: number): () => number {
  const modulus = 2 ** 31 - 1;
  let state = ((Math.abs(seed) * 7919 + 104_729) % (modulus - 1)) + 1;
  return () => {
    state = (state * 48_271) % modulus;
    return state / modulus;
  };
}
