import { MIB, noise, startLoaderBed, treeOf } from './bed';

const SUCCESS = { code: 0, stderr: '' };
const failure = (cause: RegExp) => ({ code: 1, stderr: expect.stringMatching(cause) });

/** Loading it takes every kind of request: a listing, HEADs of the object and a part, and whole and ranged GETs. */
async function startSharedBed(sharing, statements?) {
  const bed = await startLoaderBed(statements);
  bed.sandbox.s3.share('data', sharing);
  bed.put('small', 'text');
  bed.put('large', noise(17 * MIB), { parts: [9 * MIB, 8 * MIB] });
  return bed;
}

test('a public bucket is read with no grant and no credentials', async () => {
  const bed = await startSharedBed({ isPublic: true }, []);
  expect(await bed.load()).toMatchObject(failure(/denied; grant .* anonymous for a public one/));
  const env = { AWS_ACCESS_KEY_ID: '', AWS_SECRET_ACCESS_KEY: '' };
  expect(await bed.load({ flags: ['--anonymous'], env })).toMatchObject(SUCCESS);
  expect(bed.holds('large', noise(17 * MIB))).toBe(true);
});

test('a Requester Pays bucket is read only by one who agrees to pay', async () => {
  const bed = await startSharedBed({ isPublic: true, requesterPays: true });
  expect(await bed.load()).toMatchObject(failure(/denied; .* set requesterPays/));
  expect(await bed.load({ flags: ['--anonymous'] })).toMatchObject(failure(/denied; .* drop anonymous and grant/));
  expect(await bed.load({ flags: ['--anonymous', '--requester-pays'] })).toMatchObject(failure(/drop anonymous/));
  const plan = { source: 's3://data/set/small', flags: ['--requester-pays', '--plan-only'] };
  expect(await bed.load(plan)).toMatchObject(SUCCESS);
  expect(await bed.load({ flags: ['--requester-pays'] })).toMatchObject(SUCCESS);
  expect(bed.holds('large', noise(17 * MIB))).toBe(true);
});

test('patterns choose by the path in the pool, and what they leave out is not counted, read or refused', async () => {
  const bed = await startLoaderBed();
  for (const name of ['a.json', '/sub//b.json', 'old/c.json', 'old/', '../old/d.json']) bed.put(name, '');
  bed.put('model.bin', Buffer.alloc(2 * MIB));
  const flags = ['--include=a.*', '--include=sub/b.json', '--include=*old/', '--exclude=old/', '--exclude=../*'];
  expect(await bed.load({ flags, capacity: MIB })).toMatchObject(SUCCESS);
  expect(treeOf(bed.into)).toEqual({ 'a.json': '', 'sub/': '', 'sub/b.json': '' });
  expect(bed.inputsOf('GetObject')).toEqual([]);
});

test('patterns are named when they leave no file, and only then', async () => {
  const bed = await startLoaderBed();
  bed.put('a.json', 'text');
  const flags = ['--include=*.JSON', '--exclude=old/'];
  expect(await bed.load({ flags })).toMatchObject(
    failure(/no file of the 1 in s3:\/\/data\/set\/ is left by include \["\*.JSON"\] and exclude \["old\/"\]/),
  );
  expect(await bed.load({ flags, source: 's3://data/set/none/' })).toMatchObject(failure(/check the prefix/));
});
