/*
 * An NVSwitch's errors (SXids), as the "Error Handling" chapter of NVIDIA's Fabric Manager user guide sorts them.
 * Its remedy for a fatal one is to restart the guest or the host, so on EC2 either kind costs the instance.
 */

const range = (first: number, last: number) => Array.from({ length: last - first + 1 }, (_, index) => first + index);

const FATAL_TO_THE_FABRIC = new Set([10003, 12020, 22003, 22011, ...range(23001, 23017)]);

const FATAL_TO_A_PORT = new Set([
  11001, 11009, 11013, 11018, 11019, 11020, 12001, 12002, 12022, 12024, 12025, 12026, 12027, 12030, 12031, 12032, 14017,
  15001, 15006, 15009, 15010, 15012, 15013, 19047, 19048, 19054, 19056, 19058, 19060, 19061, 19063, 19064, 19066, 19067,
  19069, 19070, 20034, 22012, 24004, 24005, 24006, 24007,
]);

const NOT_FATAL = new Set([
  10001, 10002, 10004, 10005, 11004, 11012, 11021, 11022, 11023, 12021, 12023, 12028, 15008, 15011, 19049, 19055, 19057,
  19059, 19062, 19065, 19068, 19071, 19084, 20001, 20012, 22013, 24001, 24002, 24003,
]);

/* The driver reports one error in up to three kinds of line: its name, its severity as a number, and its registers. */
const SAYS_FATAL = /^(Fatal|Severity 1)\b/i;
const STOPS_SHORT_OF_FATAL = /^(Non-?fatal|Correctable|Severity 0|Data)\b/i;

/** @param detail what follows the number in the kernel's line */
export function isFatalSwitchError(sxid: number, detail: string): boolean {
  if (FATAL_TO_THE_FABRIC.has(sxid)) return true;
  if (NOT_FATAL.has(sxid)) return false;
  // The driver also uses a port's codes for errors that did not shut the port.
  if (FATAL_TO_A_PORT.has(sxid)) return !STOPS_SHORT_OF_FATAL.test(detail);
  // The guide lists only what it expects in the field, and refers to the driver for the rest.
  return SAYS_FATAL.test(detail);
}
