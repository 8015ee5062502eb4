// Making and updating elements. Text only ever enters the page as text nodes.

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

function button(onclick, attributes, ...children) {
  const element = fill(document.createElement("button"), { type: "button", ...attributes }, children);
  return Object.assign(element, { onclick });
}

const identityOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function patchNode(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  old.onclick = fresh.onclick;
  patchChildren(old, [...fresh.childNodes]);
}

function patchChildren(parent, freshNodes) {
  const spare = [...parent.childNodes];
  const nodes = freshNodes.map((fresh) => {
    const identity = identityOf(fresh);
    const at = spare.findIndex((old) => identityOf(old) === identity);
    if (at < 0) return fresh;
    const [old] = spare.splice(at, 1);
    patchNode(old, fresh);
    return old;
  });
  for (const old of spare) old.remove();
  nodes.forEach((node, i) => {
    if (parent.childNodes[i] !== node) parent.insertBefore(node, parent.childNodes[i] ?? null);
  });
}

/**
 * Gives the element these children by changing only what differs, so that the keyboard's focus and
 * the selection stay where they are. Children are matched by their tag and `data-key`.
 */
function refill(element, ...children) {
  patchChildren(element, [...html("div", "", ...children).childNodes]);
}
