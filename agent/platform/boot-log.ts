/**
 * Logs a boot step's progress. The boot's unit sends it to the boot log, whose last line is quoted if the boot fails.
 * It goes to stdout, like the boot script's own lines, which leaves stderr to the cause of a failure.
 */
export function logBoot(line: string): void {
  console.log(line);
}
