// The table of peers.

/** After this long without a word, the node cannot vouch for a peer. */
const QUIET_SECONDS = 30;
/** Worst first, each with its class. */
const PEER_STATES = { failing: "bad", lost: "bad", slow: "warning", quiet: "quiet", ok: "good" };

const stateOf = (peer) => (peer.state === "ok" && peer.silent_for >= QUIET_SECONDS ? "quiet" : peer.state);
const addressOf = (peer) => peer.addresses[0]?.replace(/\/p2p\/\w+$/, "");

function stateCell(className, state, reason) {
  return html("span", className, state, reason ? html("div", "reason", reason) : "");
}

function peerStateCell(peer) {
  const state = stateOf(peer);
  return stateCell(PEER_STATES[state], state === "lost" ? `lost ${ago(peer.lost_for)}` : state, peer.problem);
}

const titled = (title, text) => fill(html("span", ""), { title }, [text]);
const PEER_ID_COLUMN = { title: "Peer", kind: "code id", cell: (peer) => titled(peer.peer_id, peer.peer_id) };
const NODE_ID_COLUMN = { title: "Node id", kind: "code minor", cell: (peer) => titled(peer.node_id, peer.node_id.slice(0, 8)) };
const ADDRESS_COLUMN = { title: "Address", kind: "code wrap address", cell: addressOf };

const PEER_TABLE = {
  columns: [
    { title: "State", kind: "state", cell: peerStateCell, order: (peer) => Object.keys(PEER_STATES).indexOf(stateOf(peer)) },
    { ...PEER_ID_COLUMN, order: (peer) => peer.peer_id },
    { ...NODE_ID_COLUMN, order: (peer) => peer.node_id },
    { ...ADDRESS_COLUMN, order: addressOf },
    { title: "Software", kind: "minor", cell: (peer) => peer.software, order: (peer) => peer.software },
    { title: "Round trip", kind: "number", cell: (peer) => latency(peer.round_trip), order: (peer) => peer.round_trip },
    { title: "Last heard", kind: "number", cell: (peer) => ago(peer.silent_for), order: (peer) => peer.silent_for },
  ],
  keyOf: (peer) => peer.peer_id,
};

function showPeers(peers) {
  showTable("peers", PEER_TABLE, peers, "None");
}
