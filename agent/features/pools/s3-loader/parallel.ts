/** Works through `items`, `width` at a time, taking each only when its turn comes. Rejects at the first failure. */
export async function inParallel<T>(
  items: IterableIterator<T> | AsyncIterableIterator<T>,
  width: number,
  work: (item: T) => Promise<unknown>,
): Promise<void> {
  const lane = async () => {
    for (let next = await items.next(); !next.done; next = await items.next()) await work(next.value);
  };
  await Promise.all(Array.from({ length: width }, lane));
}

export async function mapInParallel<T, R>(items: readonly T[], width: number, work: (item: T) => Promise<R>) {
  const results: R[] = [];
  await inParallel(items.entries(), Math.min(width, items.length), async ([index, item]) => {
    results[index] = await work(item);
  });
  return results;
}
