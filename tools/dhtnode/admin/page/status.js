// The node's health, its figures and its addresses.

function showHealth(label, className, problems) {
  refill(byId("health"), label);
  byId("health").className = `badge ${className}`;
  document.title = `${label} \u00b7 hivekad \u00b7 ${location.host}`;
  refill(byId("problems"), ...problems.map(([kind, text]) => html("li", kind, text)));
}

function problemsOf(status) {
  const problems = [];
  if (status.problem) problems.push(["bad", status.problem]);
  if (status.peers_problem) problems.push(["warning", `This node ${status.peers_problem}.`]);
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

const ADDRESS_TABLE = {
  columns: [{ title: "Multiaddr", kind: "code wrap", cell: (address) => address }],
  keyOf: (address) => address,
};

function showNoAnswer(error, lastAnswered) {
  const age = lastAnswered ? ` It last answered ${ago(secondsSince(lastAnswered))}, so all below is old.` : "";
  showHealth("No answer", "bad", [["bad", sentence(error.message) + age]]);
}

function showHealthOf(status) {
  const problems = problemsOf(status);
  if (!status.healthy) showHealth("Not ready", "bad", problems);
  else if (problems.length > 0) showHealth("Degraded", "warning", problems);
  else showHealth("Healthy", "good", problems);
}

function showStatus(status) {
  refill(byId("peer-id"), status.peer_id);
  refill(byId("about"), `${status.version} \u00b7 up ${duration(status.uptime)}`);

  const total = (name) => Object.values(status.requests).reduce((sum, kind) => sum + kind[name], 0);
  const unanswered = total("timed_out") + total("failed");
  const copies = Math.min(status.replicas, status.peers + (status.holds_records ? 1 : 0));
  const replicas = countOf(status.replicas, "replica");
  const lost = status.lost_peers > 0 ? html("span", "bad", `${count(status.lost_peers)} lately lost`) : null;
  const tiles = [
    ["Peers", count(status.peers), lost ?? countOf(status.connections, "connection")],
    ["Records", count(status.records), copies < status.replicas ? `${countOf(copies, "node")} for ${replicas}` : `${replicas} wanted`],
    ["Storage", size(status.bytes), `of ${size(status.max_bytes)} ${status.on_disk ? "on disk" : "in memory"}`],
    ["Requests served", count(total("served")), `and ${count(status.watches)} ${status.watches === 1 ? "watch" : "watches"}`],
    ["Requests sent", count(total("answered") + unanswered), `${count(unanswered)} unanswered`],
    ["Reachability", status.reachability, REACHABILITY_NOTES[status.reachability]],
  ];
  refill(byId("tiles"), ...tiles.map(([title, figure, note]) =>
    html("div", "", html("dt", "", title), html("dd", "figure", figure), html("dd", "quiet", note))));
  showTable("addresses", ADDRESS_TABLE, status.addresses, "None");
}
