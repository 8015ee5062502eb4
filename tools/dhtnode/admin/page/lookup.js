// Looking a key up in the swarm.

/** From this age on, a look-up is marked as old. */
const OLD_SECONDS = 30;
/** For each state of a holder that answered, its class and what it has. */
const COPIES = { latest: ["good", "the latest copy"], stale: ["warning", "a stale copy"], absent: ["quiet", "no copy"] };

/** The latest look-up: its `question`, its pages' `starts`, and then its `answer` or `error`. */
let lookup = null;

/** What has become of a holder since it answered, as far as the routing table shows. */
function fateOf(holder) {
  if (holder.state === "failed") return null;
  const peer = node.peers.find(({ peer_id }) => peer_id === holder.peer_id);
  if (node.asked < lookup.received || peer?.state === "ok" || peer?.state === "slow") return null;
  if (peer) return `${peer.state} since this look-up`;
  return lookup.peersThen.some(({ peer_id }) => peer_id === holder.peer_id) ? "no longer a peer" : null;
}

function copyCell(holder) {
  if (holder.state === "failed") return stateCell("bad", "did not answer", holder.problem);
  const [className, copy] = COPIES[holder.state];
  const fate = fateOf(holder);
  return fate ? stateCell("bad", fate, `it had ${copy}`) : stateCell(className, `has ${copy}`);
}

const HOLDER_TABLE = {
  columns: [{ title: "State", kind: "state", cell: copyCell }, PEER_ID_COLUMN, NODE_ID_COLUMN, ADDRESS_COLUMN],
  keyOf: (holder) => holder.peer_id,
  isPast: fateOf,
};

/** Those that have a copy, as far as is known now. */
function liveHolders() {
  const { items = [], holders = [], subkeys } = lookup?.answer ?? {};
  if (items.length >= subkeys && items.every(hasExpired)) return [];
  return holders.filter((holder) => ["latest", "stale"].includes(holder.state) && !fateOf(holder));
}

/** A class and a sentence. */
function verdictOf({ answer, error }) {
  if (!answer) return error ? ["bad", sentence(error.message)] : ["quiet", "Asking the swarm\u2026"];
  const silent = answer.unanswered.length;
  const silence = `${count(silent)} of its holders did not answer`;
  if (answer.outcome === "unknown") {
    return ["bad", `Could not tell whether it exists: ${silent > 0 ? silence : error.message}.`];
  }
  if (answer.outcome === "absent") {
    return silent > 0 ? ["warning", `No node that answered has it, but ${silence}.`] : ["", "No node has it."];
  }
  const kind = answer.subkeys === 0 ? "A plain value" : `A dictionary of ${countOf(answer.subkeys, "subkey")}`;
  if (answer.next === null && lookup.starts.length === 1 && answer.items.every(hasExpired)) {
    return ["warning", `${kind}, which has expired since this look-up.`];
  }
  return silent > 0 ? ["warning", `${kind}, but ${silence}.`] : ["", `${kind}.`];
}

function ageOf({ question, starts, received }) {
  const age = secondsSince(received);
  return [
    html("span", age < OLD_SECONDS ? "quiet" : "warning", `Looked up ${ago(age)}`),
    button(acting(() => lookUp(question, starts)), {}, "Ask again"),
  ];
}

function pagesOf({ question, starts, answer }) {
  const buttons = pageButtons(starts, answer.next, (target) => lookUp(question, target, { isPageTurn: true }));
  if (buttons.length === 0) return [];
  const range = `${count(starts.at(-1) + 1)} to ${count(starts.at(-1) + answer.items.length)}`;
  return [...buttons, html("span", "quiet", `${range} of ${count(answer.subkeys)}`)];
}

function showLookup() {
  if (!lookup) return;
  const { answer } = lookup;
  const [className, verdict] = verdictOf(lookup);
  const keyId = answer ? [" Its key id is ", html("code", "", answer.key_id)] : [];
  refill(byId("outcome"), html("span", className, verdict), ...keyId);
  refill(byId("lookup-age"), ...(answer ? ageOf(lookup) : []));
  showTable("items", ITEM_TABLE, answer?.items ?? []);
  refill(byId("item-pages"), ...(answer?.items ? pagesOf(lookup) : []));
  showTable("holders", HOLDER_TABLE, answer?.holders ?? []);
}

async function resultOf(question, starts) {
  try {
    const answer = await ask("api/lookup", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ ...question, offset: starts.at(-1) }),
      seconds: 30,
    });
    // The dictionary has shrunk, and ends before this page.
    if (answer.items.length === 0 && starts.length > 1) return resultOf(question, starts.slice(0, -1));
    answer.items = answer.items.map((item) => withOrigin(item, `lookup ${answer.key_id}`));
    return { starts, answer };
  } catch (error) {
    return { starts, error, answer: error.answer?.outcome ? error.answer : undefined };
  }
}

/** While a page is being turned, the old one stays, and so do the buttons and their focus. */
async function lookUp(question, starts = [0], { isPageTurn = false } = {}) {
  const started = (lookup = isPageTurn ? { ...lookup } : { question, starts });
  render();
  const [focused, typed] = [document.activeElement, byId("key").value];
  const result = await resultOf(question, starts);
  if (lookup !== started) return;
  lookup = { question, received: Date.now(), peersThen: node.peers, ...result };
  render();
  byId("items").querySelector(".scroll")?.scrollTo(0, 0);
  const hasMovedOn = document.activeElement !== focused || byId("key").value !== typed;
  if (document.activeElement === document.body || !(isPageTurn || hasMovedOn)) byId("outcome").focus();
}

function lookUpTypedKey() {
  getSelection().removeAllRanges();
  const question = { key: byId("key").value, as: byId("form").value };
  if (question.key !== "") return lookUp(question);
  lookup = { error: new Error("type a key first") };
  render();
  byId("key").focus();
}
