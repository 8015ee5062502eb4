// Making elements, and spelling numbers. Text only ever enters the page as text nodes.

const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const html = (tag, className, ...children) =>
  fill(document.createElement(tag), { class: className }, children);

const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Leaves the element alone while the reader has selected a part of it, or if nothing changed. */
function refill(element, ...children) {
  const selection = getSelection();
  if (!selection.isCollapsed && element.contains(selection.anchorNode)) return;
  const fresh = fill(element.cloneNode(), {}, children);
  if (!fresh.isEqualNode(element)) element.replaceChildren(...fresh.childNodes);
}

/** A column is [title, class, function from a row to its cell]. */
function showTable(id, columns, rows, ifEmpty) {
  if (rows.length === 0) {
    return refill(byId(id), ...(ifEmpty ? [html("tr", "", html("td", "quiet", ifEmpty))] : []));
  }
  const titles = columns.map(([title, kind]) => html("th", kind === "number" ? kind : "", title));
  const lines = rows.map((row) =>
    html("tr", "", ...columns.map(([, kind, cell]) => html("td", kind, cell(row)))));
  refill(byId(id), html("thead", "", html("tr", "", ...titles)), html("tbody", "", ...lines));
}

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
