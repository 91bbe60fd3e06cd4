import { describeError } from '../../../../platform/errors';

/** What the SDK adds to the errors that it throws. */
interface SdkError extends Error {
  readonly $metadata?: { readonly httpStatusCode?: number };
  readonly $response?: { readonly headers?: Record<string, string> };
}

/** A fault on this machine, such as a full pool, that surfaced in the middle of a request. */
export class LocalFailure extends Error {}

/** S3 answers these with 400 or 403, yet a request signed afresh may succeed. */
const RETRYABLE_REFUSALS = ['RequestTimeout', 'RequestTimeTooSkewed', 'ExpiredToken', 'TokenRefreshRequired'];

const statusOf = (error: unknown) => (error as SdkError).$metadata?.httpStatusCode ?? 0;

/** Every error is, but for a refusal by S3 and a fault on this machine. */
export function isRetryable(error: unknown): boolean {
  if (error instanceof LocalFailure) return false;
  const status = statusOf(error);
  const isRefusal = status >= 300 && status < 500 && status !== 408 && status !== 429;
  return !isRefusal || RETRYABLE_REFUSALS.includes((error as SdkError).name);
}

/** S3 names a bucket's Region when it is asked in another. */
export function regionNamedBy(error: unknown): string | undefined {
  return (error as SdkError).$response?.headers?.['x-amz-bucket-region'];
}

/** What was asked of S3. `find` is the first request for a source that is one object; `read` follows a listing or that. */
export type Purpose = 'list' | 'find' | 'read';

/** How a bucket is asked. */
export interface Access {
  /** With no credentials. */
  readonly anonymous?: boolean;
  readonly requesterPays?: boolean;
}

interface Call {
  readonly purpose: Purpose;
  readonly url: string;
  readonly access: Access;
}

const GRANT = 'grant the source to the instance role (for a live pool, in livePools.sources)';
const SLASH = 'if it is a prefix, end it with a slash';

/** S3 gives the same refusal for a missing grant and for a Requester Pays bucket. */
function wayIn({ anonymous, requesterPays }: Access): string {
  if (anonymous) return `it was read anonymously, so make it public, or drop anonymous and ${GRANT}`;
  if (requesterPays) return `${GRANT}, and have the bucket's owner allow this account`;
  return `${GRANT}, or set requesterPays for a Requester Pays bucket or anonymous for a public one`;
}

function causeOf(error: SdkError, { purpose, url, access }: Call): string | undefined {
  const status = statusOf(error);
  if (error.name === 'NoSuchBucket') return `the bucket of ${url} does not exist; check its name`;
  if (error.name === 'InvalidObjectState') return `${url} is archived; restore it, or move it out of the source`;
  if (purpose === 'find') {
    if (status === 404) return `${url} does not exist; check the bucket and the key, and ${SLASH}`;
    // Without s3:ListBucket, S3 does not tell a missing key from a forbidden one.
    if (status === 403) return `access to ${url} is denied, or it does not exist; ${wayIn(access)}; ${SLASH}`;
  }
  if (purpose === 'read' && (status === 404 || status === 412)) {
    const change = status === 404 ? 'was deleted' : 'changed';
    return `${url} ${change} while it was being loaded; load it again once nothing is writing to the source`;
  }
  if (status !== 403) return undefined;
  return `access to ${purpose} ${url} is denied; ${wayIn(access)} (${describeError(error)})`;
}

/** The cause and the fix, in one line for the operator. */
export function explain(error: unknown, call: Call, attempts: number): Error {
  const { purpose, url } = call;
  if (error instanceof LocalFailure) return new Error(`cannot store ${url}: ${error.message}`);
  const afterAttempts = isRetryable(error) ? ` after ${attempts} attempts` : '';
  const cause = causeOf(error as SdkError, call);
  return new Error(cause ?? `cannot ${purpose} ${url}${afterAttempts}: ${describeError(error)}`);
}
