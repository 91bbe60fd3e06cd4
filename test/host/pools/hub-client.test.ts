import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { promisify } from 'node:util';
import { HubServer } from '../../sandbox/services/hub';
import { requireIsolation, requireTools } from '../isolation';

/* The server that the Hub loader is tested against, judged by Hugging Face's own client. */

const FILES = {
  'config.json': '{}',
  'model.safetensors': 'weights '.repeat(1000),
  "original/it's 100% #größe.pth": 'more '.repeat(1000),
  'a/b/empty': '',
};

const CLIENT = `
import json, sys
from huggingface_hub import HfApi, snapshot_download
folder, token = sys.argv[1:]
def failure(name, **options):
    try: snapshot_download(name, **options)
    except Exception as error: return type(error).__name__
snapshot_download("org/gated", local_dir=folder + "/model", token=token)
snapshot_download("org/set", repo_type="dataset", local_dir=folder + "/dataset")
files = [it for it in HfApi().list_repo_tree("org/gated", recursive=True) if hasattr(it, "lfs")]
print(json.dumps({
    "digests": {it.path: it.lfs.sha256 if it.lfs else it.blob_id for it in files},
    "failures": [failure("org/gated"), failure("org/private"), failure("org/gated", revision="absent")],
}))
`;

test("the real client downloads from the sandbox's Hub, and understands its refusals", async () => {
  requireIsolation();
  requireTools('hub-python');
  const hub = await HubServer.start();
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'hub-client-'));
  hub.commit('org/gated', FILES, 'gated');
  hub.commit('org/private', FILES, 'private');
  hub.commit('datasets/org/set', FILES);
  const env = {
    PATH: process.env.PATH,
    HF_HOME: path.join(folder, 'home'),
    HF_ENDPOINT: hub.url,
    HF_HUB_DISABLE_TELEMETRY: '1',
    HF_HUB_DISABLE_UPDATE_CHECK: '1',
  };
  const running = promisify(execFile)('hub-python', ['-c', CLIENT, folder, hub.token], { env });
  const { digests, failures } = JSON.parse((await running.finally(() => hub.close())).stdout);

  for (const kind of ['model', 'dataset']) {
    const held = Object.keys(FILES).map((file) => [file, fs.readFileSync(path.join(folder, kind, file), 'utf8')]);
    expect(Object.fromEntries(held)).toEqual(FILES);
  }
  // Git's id for an empty file is well known.
  expect(digests['a/b/empty']).toBe('e69de29bb2d1d6434b8b29ae775ad8c2e48c5391');
  expect(digests['model.safetensors']).toHaveLength(64);
  expect(failures).toEqual(['GatedRepoError', 'RepositoryNotFoundError', 'RevisionNotFoundError']);
}, 60_000);
