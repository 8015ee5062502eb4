// The columns of an item, for a look-up and for the node's records. withOrigin() gives each item
// `origin`, which names its table and its key, and `received`, the time at which it arrived.

const PREVIEW_CHARACTERS = 160;
/** The long texts that the reader has opened. */
const expanded = new Set();

const withOrigin = (item, origin) => ({ ...item, origin, received: Date.now() });
const keyOfItem = (item) => `${item.origin} ${item.subkey_label}`;
const secondsLeft = (item) => item.seconds_left - secondsSince(item.received);
const hasExpired = (item) => secondsLeft(item) <= 0;

function expandable(name, text) {
  if (text.length <= PREVIEW_CHARACTERS) return text;
  const isOpen = expanded.has(name);
  const toggle = acting(() => (isOpen ? expanded.delete(name) : expanded.add(name)));
  // A character of two code units is not cut in half.
  const preview = `${text.slice(0, PREVIEW_CHARACTERS).replace(/[\ud800-\udbff]$/, "")}\u2026`;
  const control = button(toggle, { class: "expander", "aria-expanded": isOpen }, isOpen ? "Show less" : "Show all");
  return html("span", "", html("span", "", isOpen ? text : preview), control);
}

function subkeyCell(item) {
  if (item.subkey === null) return null;
  const name = `subkey ${keyOfItem(item)}`;
  if (!item.owner) return expandable(name, item.subkey_label);
  const label = item.subkey_label.slice(0, -`[${item.owner}]`.length).trimEnd();
  return html("span", "", expandable(name, label), html("div", "good owner", `signed by ${item.owner}`));
}

function valueCell(item) {
  const literal = item.whole_value_literal ?? item.value_literal;
  if (literal === undefined) return html("span", "quiet", "too large to show; read it with dhttool get");
  return expandable(`value ${keyOfItem(item)}`, literal);
}

const ITEM_TABLE = {
  columns: [
    { title: "Subkey", kind: "code wrap labelled", cell: subkeyCell },
    { title: "Value", kind: "code wrap labelled", cell: valueCell },
    { title: "Size", kind: "number", cell: (item) => size(item.size) },
    { title: "Expires", kind: "number",
      cell: (item) => (hasExpired(item) ? html("span", "bad", ago(-secondsLeft(item))) : `in ${duration(secondsLeft(item))}`) },
  ],
  keyOf: keyOfItem,
  isPast: hasExpired,
};
