import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import * as net from 'node:net';
import * as os from 'node:os';
import * as path from 'node:path';
import { promisify } from 'node:util';
import { Service } from '../../host/bed/service';
import { median, timed } from '../statistics';
import { benchTool } from './s3-server';
import { contentOf, SHAPES, type Shape } from './shapes';

const exec = promisify(execFile);
const LOADER = path.join(__dirname, '../../../bundle/agent/s3-loader.js');
/** The network is this run's own, so any port is free. */
const PORT = 8443;
const ENDPOINT = `https://127.0.0.1:${PORT}`;
const MD5_ON_EVERY_CORE = 'printf "%s\\0" "$0"/* | xargs -0 -n1 -P "$(nproc)" md5sum';

/** What each shape's figures are called. */
const FIGURES = { shards: 'load', verified: 'verifiedLoad', capped: 'cappedLoad', small: 'smallFiles' };

/** CPU time of the children that have been waited for. /proc counts it in hundredths of a second. */
function childrenCpuSeconds(): number {
  const fields = fs.readFileSync('/proc/self/stat', 'utf8').split(') ')[1].split(' ');
  return (Number(fields[13]) + Number(fields[14])) / 100;
}

async function run(program: string, args: string[], env: NodeJS.ProcessEnv) {
  const running = exec(program, args, { env, maxBuffer: 2 ** 26 });
  let peakMiB = 0;
  const watcher = setInterval(() => {
    const status = fs.readFileSync(`/proc/${running.child.pid}/status`, 'utf8');
    peakMiB = Math.max(peakMiB, Number(/VmHWM:\s*(\d+)/.exec(status)?.[1] ?? 0) / 1024);
  }, 100);
  running.child.on('exit', () => clearInterval(watcher));
  return { ...(await running), peakMiB };
}

async function serve(name: string) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'shaped-s3-'));
  const [key, certificate, log] = ['key', 'certificate', 'log'].map((file) => path.join(folder, file));
  const request = 'req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=bench'.split(' ');
  await exec('openssl', [...request, '-addext', 'subjectAltName=IP:127.0.0.1', '-keyout', key, '-out', certificate]);
  const script = path.join(__dirname, 'shaped-s3.ts');
  const server = await Service.start([process.execPath, '--import=tsx', script, name, `${PORT}`, key, certificate], {
    log,
    probe: () => once(net.connect(PORT, '127.0.0.1').end(), 'connect'),
  });
  const trust = { NODE_EXTRA_CA_CERTS: certificate, AWS_CA_BUNDLE: certificate };
  return { server, env: { ...process.env, ...trust, AWS_ENDPOINT_URL: ENDPOINT } };
}

function checkContent(folder: string, { files, fileBytes }: Shape): void {
  const names = fs.readdirSync(folder);
  assert.equal(names.length, files);
  const expected = Buffer.concat([...contentOf(0, fileBytes)]);
  for (const name of names) assert(fs.readFileSync(path.join(folder, name)).equals(expected), `${name} is wrong`);
}

async function measureShape(name: string): Promise<Record<string, number>> {
  const shape: Shape = SHAPES[name];
  const bytes = shape.files * shape.fileBytes;
  const source = `s3://bench/${name}/`;
  const into = fs.mkdtempSync(path.join(os.tmpdir(), 'load-'));
  const { server, env } = await serve(name);
  let loaderPeakMiB = 0;

  const tools = {
    async loader() {
      const options = ['--region=us-east-1', `--source=${source}`, `--into=${into}`, `--capacity-bytes=${bytes}`];
      const { stdout, peakMiB } = await run(benchTool('node'), [LOADER, ...options], env);
      assert.equal(JSON.parse(stdout.trim().split('\n').at(-1)).checksummedBytes, shape.isVerifiable ? bytes : 0);
      loaderPeakMiB = Math.max(loaderPeakMiB, peakMiB);
    },
    async s5cmd() {
      await run(benchTool('s5cmd'), ['--endpoint-url', ENDPOINT, 'cp', `${source}*`, `${into}/`], env);
      if (shape.isVerifiable) await run('sh', ['-c', MD5_ON_EVERY_CORE, into], env);
    },
  };
  const samples = { loader: [], s5cmd: [] };
  for (let round = 0; round < shape.rounds; round++) {
    for (const tool of round % 2 ? ['s5cmd', 'loader'] : ['loader', 's5cmd']) {
      await exec('mount', ['-t', 'tmpfs', '-o', `size=${bytes},huge=within_size`, 'load', into]);
      const cpuBefore = childrenCpuSeconds();
      const seconds = (await timed(tools[tool])) / 1000;
      samples[tool].push({ seconds, cpu: childrenCpuSeconds() - cpuBefore });
      checkContent(into, shape);
      await exec('umount', [into]);
    }
  }
  await server.stop('SIGKILL');

  const typical = (tool: string, what: string) => median(samples[tool].map((sample) => sample[what]));
  const figure = FIGURES[name];
  return {
    [`${figure}VsS5cmd`]: typical('s5cmd', 'seconds') / typical('loader', 'seconds'),
    [`${figure}Seconds`]: typical('loader', 'seconds'),
    [`${figure}S5cmdSeconds`]: typical('s5cmd', 'seconds'),
    [`${figure}CpuSeconds`]: typical('loader', 'cpu'),
    [`${figure}S5cmdCpuSeconds`]: typical('s5cmd', 'cpu'),
    loaderPeakMiB,
  };
}

export async function measureClients(): Promise<Record<string, number>> {
  const { server, env } = await serve('shards');
  const { stdout } = await run(benchTool('node'), ['--import=tsx', path.join(__dirname, 'clients.ts')], env);
  await server.stop('SIGKILL');
  return JSON.parse(stdout);
}

/** Loads each of these shapes with the loader and with s5cmd. */
export async function measureLoads(names: readonly string[]): Promise<Record<string, number>> {
  const figures = { loaderPeakMiB: 0 };
  for (const name of names) {
    const own = await measureShape(name);
    Object.assign(figures, own, { loaderPeakMiB: Math.max(figures.loaderPeakMiB, own.loaderPeakMiB) });
  }
  return figures;
}
