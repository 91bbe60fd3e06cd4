/**
 * Logs a boot step's progress. The boot's unit sends it to the boot log, whose last line is quoted if the boot fails.
 * It goes to stderr, which leaves stdout to a command's result.
 */
export function logBoot(line: string): void {
  console.error(line);
}
