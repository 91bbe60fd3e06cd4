/** Hides each secret as it is, and as JSON, a URL or Base64 would spell it. Redact first, and shorten afterwards. */
export function redact(text: string, secrets: readonly string[]): string {
  const spellings = secrets.flatMap((secret) => [
    secret.trim(),
    JSON.stringify(secret).slice(1, -1),
    encodeURIComponent(Buffer.from(secret).toString()),
    Buffer.from(secret).toString('base64'),
  ]);
  // All are found before any is replaced, since two may overlap.
  const hidden = new Uint8Array(text.length);
  for (const spelling of spellings.filter(Boolean)) {
    for (let at = text.indexOf(spelling); at >= 0; at = text.indexOf(spelling, at + 1)) {
      hidden.fill(1, at, at + spelling.length);
    }
  }
  return text.replace(/./gs, (character, at: number) => (!hidden[at] ? character : hidden[at - 1] ? '' : '[secret]'));
}
