// Asks the daemon, and shows what it says.

const REFRESH_MS = 2500;
const RECORDS_ON_PAGE = 12;
const shown = { status: null, peers: [], lookup: null, lookups: 0, nextRecords: null };

/** Paths are relative, so that a proxy may serve the page under a folder. */
async function ask(path, options = {}) {
  const response = await fetch(path, { signal: AbortSignal.timeout(5000), ...options });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error.message);
  return answer;
}

function showHealth(label, className, problems) {
  refill(byId("health"), label);
  byId("health").className = `badge ${className}`;
  document.title = `${label} \u00b7 hivekad \u00b7 ${location.host}`;
  refill(byId("problems"), ...problems.map(([kind, text]) => html("li", kind, text)));
}

function problemsOf(status) {
  const problems = [];
  if (status.problem) problems.push(["bad", status.problem]);
  if (status.storage_problem && status.storage_problem !== status.problem) {
    problems.push(["warning", `The store has a problem: ${status.storage_problem}`]);
  }
  if (!status.holds_records) {
    problems.push(["warning", "Peers cannot dial this node directly, so it holds no records for them."]);
  }
  return problems;
}

const REACHABILITY_NOTES = {
  unknown: "not checked yet", direct: "peers can dial it",
  relayed: "through a relay", unreachable: "peers cannot dial it",
};

function showStatus(status) {
  const problems = problemsOf(status);
  if (!status.healthy) showHealth("Not ready", "bad", problems);
  else if (problems.length > 0) showHealth("Degraded", "warning", problems);
  else showHealth("Healthy", "good", problems);
  refill(byId("peer-id"), status.peer_id);
  refill(byId("about"), `${status.version} \u00b7 up ${duration(status.uptime)}`);

  const total = (name) => Object.values(status.requests).reduce((sum, kind) => sum + kind[name], 0);
  const unanswered = total("timed_out") + total("failed");
  const copies = Math.min(status.replicas, status.peers + (status.holds_records ? 1 : 0));
  const replicas = countOf(status.replicas, "replica");
  const tiles = [
    ["Peers", count(status.peers), countOf(status.connections, "connection")],
    ["Records", count(status.records), copies < status.replicas ? `${countOf(copies, "node")} for ${replicas}` : `${replicas} wanted`],
    ["Storage", size(status.bytes), `of ${size(status.max_bytes)} ${status.on_disk ? "on disk" : "in memory"}`],
    ["Requests served", count(total("served")), `and ${count(status.watches)} ${status.watches === 1 ? "watch" : "watches"}`],
    ["Requests sent", count(total("answered") + unanswered), `${count(unanswered)} unanswered`],
    ["Reachability", status.reachability, REACHABILITY_NOTES[status.reachability]],
  ];
  refill(byId("tiles"), ...tiles.map(([title, figure, note]) =>
    html("div", "", html("dt", "", title), html("dd", "figure", figure), html("dd", "quiet", note))));
  showTable("addresses", [["Multiaddr", "code", (address) => address]], status.addresses, "None");
}

const PEER_COLUMNS = [
  ["Peer", "code", (peer) => peer.peer_id],
  ["Node id", "code", (peer) => fill(html("span", ""), { title: peer.node_id }, [peer.node_id.slice(0, 8)])],
  ["Address", "code", (peer) => peer.addresses[0]?.replace(/\/p2p\/\w+$/, "") ?? DASH],
];

function showPeers(peers) {
  showTable("peers", [
    ...PEER_COLUMNS,
    ["Software", "", (peer) => peer.software ?? DASH],
    ["Round trip", "number", (peer) => latency(peer.round_trip)],
    ["Last heard", "number", (peer) => `${duration(peer.silent_for)} ago`],
  ], peers, "None yet");
}

const ITEM_COLUMNS = [
  ["Subkey", "code wrap", (item) => html("span", "",
    item.subkey === null ? DASH : item.subkey_literal,
    item.owner ? html("div", "good", `signed by ${item.owner}`) : "")],
  ["Value", "code wrap", (item) => item.value_literal ?? html("span", "quiet", "too large to show")],
  ["Size", "number", (item) => size(item.size)],
  ["Expires in", "number", (item) => duration(item.seconds_left)],
];
const STATE_CLASSES = { latest: "good", stale: "warning", absent: "quiet", failed: "bad" };

function outcomeOf({ items, subkeys }) {
  if (items.length === 0) return "No node has it";
  if (subkeys === 0) return "A plain value";
  const part = items.length < subkeys ? `, of which these are the first ${items.length}` : "";
  return `A dictionary of ${countOf(subkeys, "subkey")}${part}`;
}

function showLookup(lookup, ...outcome) {
  shown.lookup = lookup;
  byId("outcome").replaceChildren(...outcome);
  for (const id of ["items", "holders"]) byId(id).replaceChildren();
  showTable("items", ITEM_COLUMNS, lookup?.items ?? []);
  showTable("holders", [
    ...PEER_COLUMNS,
    ["Its copy", "", ({ state }) => html("span", STATE_CLASSES[state], state)],
  ], lookup?.holders ?? []);
  if (shown.status) drawRing(shown.status, shown.peers, lookup);
}

async function lookUp() {
  const turn = ++shown.lookups;
  showLookup(null, "Asking the swarm\u2026");
  try {
    const lookup = await ask("api/lookup", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ key: byId("key").value, as: byId("form").value }),
      signal: AbortSignal.timeout(30000),
    });
    if (turn !== shown.lookups) return;
    showLookup(lookup, `${outcomeOf(lookup)}. Its key id is `, html("code", "", lookup.key_id));
  } catch (error) {
    if (turn === shown.lookups) showLookup(null, html("span", "bad", error.message));
  }
}

function keyButton({ key_id }) {
  const button = html("button", "", key_id);
  button.onclick = () => {
    byId("key").value = key_id;
    byId("form").value = "id";
    byId("lookup").scrollIntoView({ block: "center" });
    lookUp();
  };
  return button;
}

async function showRecords(from) {
  try {
    let page = { records: [], next: from };
    // A page is empty where all has expired.
    while (page.records.length === 0 && page.next !== null) {
      page = await ask(`api/records?limit=${RECORDS_ON_PAGE}&from=${page.next}`);
    }
    shown.nextRecords = page.next;
    byId("next-page").disabled = page.next === null;
    showTable("records", [["Key id", "code", keyButton], ...ITEM_COLUMNS], page.records, "None");
    refill(byId("records-note"), `on this node at ${new Date().toLocaleTimeString()}`);
  } catch (error) {
    refill(byId("records-note"), html("span", "bad", error.message));
  }
}

async function refresh() {
  try {
    const [status, { peers }, history] =
      await Promise.all(["api/status", "api/peers", "api/history"].map((path) => ask(path)));
    Object.assign(shown, { status, peers });
    showStatus(status);
    showPeers(peers);
    drawRing(status, peers, shown.lookup);
    drawCharts(history);
    document.body.className = "";
  } catch (error) {
    showHealth("No answer", "bad", [["bad", `The daemon does not answer, so all below is old: ${error.message}`]]);
    document.body.className = "stale";
  }
}

byId("lookup").onsubmit = (event) => {
  event.preventDefault();
  lookUp();
};
byId("first-page").onclick = () => showRecords("");
byId("next-page").onclick = () => showRecords(shown.nextRecords);

showRecords("");
for (;;) {
  await refresh();
  await new Promise((resume) => setTimeout(resume, REFRESH_MS));
  // A hidden tab draws no frames, and so costs the daemon nothing.
  await new Promise(requestAnimationFrame);
}
