// Spelling numbers for people.

const DASH = "\u2013";
const count = (number) => number.toLocaleString("en");
const countOf = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const rounded = (number, digits = 3) => count(Number(number.toPrecision(digits)));

function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${rounded(bytes / 1024 ** power)} ${units[power]}`;
}

function latency(seconds) {
  if (seconds === null) return DASH;
  return seconds < 1 ? `${rounded(seconds * 1000, 2)} ms` : `${rounded(seconds)} s`;
}

function duration(seconds) {
  const whole = Math.max(Math.floor(seconds), 0);
  const pair = (large, largeName, small, smallName) => {
    const rest = Math.floor((whole % large) / small);
    return `${count(Math.floor(whole / large))}${largeName}${rest > 0 ? ` ${rest}${smallName}` : ""}`;
  };
  if (whole >= 86400) return pair(86400, "d", 3600, "h");
  if (whole >= 3600) return pair(3600, "h", 60, "m");
  return whole >= 60 ? pair(60, "m", 1, "s") : `${whole}s`;
}

/** The browser's clock only measures how old an answer is, so it need not agree with the node's. */
const secondsSince = (milliseconds) => (Date.now() - milliseconds) / 1000;
const ago = (seconds) => `${duration(seconds)} ago`;
