import { InputError, quote } from '../../quantities';

/* A commit of a repository on the Hugging Face Hub, written `hf://[datasets/]OWNER/NAME@COMMIT`. */

export const HUB_ENDPOINT = 'https://huggingface.co';

const NAME = '\\w(?:[\\w.-]{0,94}\\w)?';
const REPOSITORY = `(?:datasets/)?(?:${NAME}/)?${NAME}`;
const COMMIT = '[0-9a-f]{40}';
export const HUB_URL_PATTERN = new RegExp(`^hf://${REPOSITORY}@${COMMIT}$`);

export interface HubCommit {
  /** Such as `org/model` or `datasets/org/name`. */
  readonly repository: string;
  readonly commit: string;
}

export const isHubUrl = (url: string) => url.startsWith('hf://');
export const hubUrl = ({ repository, commit }: HubCommit) => `hf://${repository}@${commit}`;

export function parseHubUrl(url: string): HubCommit {
  const [, repository = '', commit = ''] = /^hf:\/\/([^@]*)@?(.*)$/s.exec(url) ?? [];
  return { repository: checkRepository(repository), commit: checkCommit(commit) };
}

export function checkRepository(repository: string): string {
  if (new RegExp(`^${REPOSITORY}$`).test(repository)) return repository;
  throw new InputError(`repository ${quote(repository)} is not one; write it like org/model or datasets/org/name`);
}

export function checkCommit(revision: string): string {
  if (new RegExp(`^${COMMIT}$`).test(revision)) return revision;
  throw new InputError(
    `revision ${quote(revision)} is not a commit, and a branch or a tag can move between two instances' loads; ` +
      "give the commit's 40 digits in lower case, from the repository's history",
  );
}

/** Returns it without a last slash. The listing says what the files' digests are, so it must come over TLS. */
export function checkHubEndpoint(endpoint: string): string {
  if (!/^(https:\/\/[\w.-]+|http:\/\/(localhost|127\.0\.0\.1))(:\d{1,5})?(\/[\w.~%/-]*)?$/.test(endpoint)) {
    // It may hold a password, so it is not repeated.
    throw new InputError('endpoint must be an https URL with no login or query, such as https://hub.example.com/api');
  }
  return endpoint.replace(/\/+$/, '');
}
