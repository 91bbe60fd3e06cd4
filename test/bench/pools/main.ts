import '../../support/offline';
import { execFileSync } from 'node:child_process';
import { createCipheriv, randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { Bed } from '../../host/bed';
import { launchPoolNode, stopPoolBed } from '../../host/pools/bed';
import { Genome, importStar } from '../../host/star/star';
import { measureClients, measureLoads } from './load';
import { measureMemory, measureRandomReads, measureStar, ON_DISK, READS } from './readers';
import { S3_ENDPOINT, startS3Server, uploadFolder } from './s3-server';
import { SHAPES } from './shapes';

/* The part of ../pools.ts that runs inside the namespaces. Its arguments are the file for the figures, and the parts to run. */

const FILES = 8;
const FILE_BYTES = 512 * 2 ** 20;
const DATASET_BYTES = FILES * FILE_BYTES;

/** Incompressible, and written in 1 MiB pieces, as a download would be. */
function createDataset(): string {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'dataset-'));
  const noise = createCipheriv('aes-128-ctr', randomBytes(16), randomBytes(16));
  const zeros = Buffer.alloc(2 ** 20);
  for (let index = 0; index < FILES; index++) {
    const fd = fs.openSync(path.join(folder, `part-${index}`), 'w');
    for (let done = 0; done < FILE_BYTES; done += zeros.length) fs.writeFileSync(fd, noise.update(zeros));
    fs.closeSync(fd);
  }
  return folder;
}

async function step<T>(name: string, work: () => T | Promise<T>): Promise<T> {
  console.error(`pools [${Math.round(process.uptime())} s] ${name}`);
  return work();
}

async function measureReaders(): Promise<Record<string, number>> {
  const genome = new Genome('chr1');
  const [server, index, bed, dataset] = await step('making the data', () =>
    Promise.all([
      startS3Server(),
      genome.index(14),
      Bed.start({ app: path.join(__dirname, 'app.ts') }),
      createDataset(),
    ]),
  );
  await step('uploading', () => Promise.all([uploadFolder(dataset, 'dataset/'), uploadFolder(index, 'genome/')]));
  // Otherwise the kernel would write all of that back during the first rounds.
  execFileSync('sync', ['--file-system', dataset]);

  const node = await step('booting a node', () =>
    launchPoolNode(bed, {
      env: { AWS_ENDPOINT_URL_S3: S3_ENDPOINT },
      importImages: (docker) => importStar(docker, { 'sample.fa': genome.reads(READS) }),
      prepareRoot(root) {
        fs.mkdirSync(path.dirname(root + ON_DISK.reader));
        fs.renameSync(dataset, root + ON_DISK.dataset);
        fs.renameSync(index, root + ON_DISK.index);
        execFileSync('gcc', ['-O2', '-static', '-o', root + ON_DISK.reader, path.join(__dirname, 'reader.c')]);
      },
    }),
  );
  await server.stop('SIGKILL');
  const figures = {
    ...(await step('16 readers', () => measureMemory(node, DATASET_BYTES))),
    ...(await step('random reads', () => measureRandomReads(node, DATASET_BYTES))),
    ...(await step('STAR', () => measureStar(node))),
  };
  await stopPoolBed(bed);
  return figures;
}

async function main(): Promise<void> {
  const [result, ...parts] = process.argv.slice(2);
  const shapes = parts.filter((part) => part in SHAPES);
  const figures = {
    ...(shapes.length > 0 && (await step('loading', () => measureLoads(shapes)))),
    ...(parts.includes('clients') && (await step('HTTP clients', measureClients))),
    ...(parts.includes('readers') && (await measureReaders())),
  };
  fs.writeFileSync(result, JSON.stringify(figures));
}

main().catch((error) => {
  console.error(error);
  // Whatever is still running ends with the namespaces.
  process.exit(1);
});
