/** Whether it has only what Docker allows in a name with its tag or digest, and so cannot pass for an option. */
export function isImageName(text: string): boolean {
  return /^[A-Za-z0-9][\w.:/@-]{0,511}$/.test(text);
}
