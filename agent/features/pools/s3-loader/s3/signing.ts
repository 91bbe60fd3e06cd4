import type { S3Client } from '@aws-sdk/client-s3';
import type { Headers, SignedRequest } from './connection';

/** The SDK's `HttpRequest`. */
export interface SdkRequest {
  readonly protocol: string;
  readonly hostname: string;
  readonly port?: number;
  readonly path: string;
  readonly query?: Readonly<Record<string, unknown>>;
  readonly headers: Record<string, string>;
}

/** Signs a GET of a key with these headers. */
export type GetSigner = (key: string, headers: Headers) => Promise<SignedRequest>;

/** What every request to the bucket has in common. */
const SHARED_HEADERS = ['host', 'user-agent', 'x-amz-request-payer', 'x-amz-content-sha256'];

const encodeKey = (key: string) =>
  encodeURIComponent(key)
    .replace(/[!'()*]/g, (sign) => `%${sign.charCodeAt(0).toString(16).toUpperCase()}`)
    .replaceAll('%2F', '/');

export function toSignedRequest({ protocol, hostname, port, path, query, headers }: SdkRequest): SignedRequest {
  const secure = protocol === 'https:';
  const host = hostname.replace(/^\[(.*)\]$/, '$1');
  const search = new URLSearchParams(query as Record<string, string>).toString();
  return { secure, host, port: port ?? (secure ? 443 : 80), target: search ? `${path}?${search}` : path, headers };
}

/**
 * Addresses GETs as the SDK addressed `model`, a request for `modelKey`, and has the SDK's signer sign them. That leaves
 * out its middleware, which costs several times what a small file does. Returns nothing for an unusual kind of signature.
 */
export function signerLike(model: SdkRequest, modelKey: string, { config }: S3Client): GetSigner | undefined {
  const { protocol, hostname, port, path, headers: modelHeaders } = model;
  const [, signingRegion] =
    /^AWS4-HMAC-SHA256 \S+\/([^/]+)\/s3\/aws4_request/.exec(modelHeaders.authorization ?? '') ?? [];
  if ((modelHeaders.authorization && !signingRegion) || !path.endsWith(`/${encodeKey(modelKey)}`)) return undefined;
  const root = path.slice(0, path.length - encodeKey(modelKey).length);
  const shared = Object.fromEntries(Object.entries(modelHeaders).filter(([name]) => SHARED_HEADERS.includes(name)));
  const signer = config.signer();

  return async (key, own) => {
    const headers = { ...shared, ...own } as SdkRequest['headers'];
    const request = { method: 'GET', protocol, hostname, port, path: root + encodeKey(key), headers };
    const signingDate = new Date(Date.now() + config.systemClockOffset);
    return toSignedRequest(await (await signer).sign(request, { signingRegion, signingDate }));
  };
}
