// Keeps what the daemon last said, and draws the page from it.

const REFRESH_MS = 2500;
const TICK_MS = 1000;

/** `peers` includes the lost ones, and `asked` is the time of the last request that was answered. */
const node = { status: null, peers: [], asked: 0, error: null };

function render() {
  document.body.className = node.error ? "stale" : "";
  if (node.error) showNoAnswer(node.error, node.asked);
  else if (node.status) showHealthOf(node.status);
  if (node.status) {
    showStatus(node.status);
    showPeers(node.peers);
    drawRing(node.status, node.peers, lookup?.answer?.key_id, liveHolders());
  }
  showLookup();
  showRecords();
}

async function refreshNode() {
  const asked = Date.now();
  try {
    const [status, { peers, lost }, history] =
      await Promise.all(["api/status", "api/peers", "api/history"].map((path) => ask(path)));
    Object.assign(node, { status, peers: [...peers, ...lost], asked, error: null });
    drawCharts(history);
  } catch (error) {
    node.error = error;
  }
  render();
}

async function repeat(milliseconds, task) {
  for (;;) {
    await task();
    await new Promise((resume) => setTimeout(resume, milliseconds));
    // A hidden tab draws no frames, and so costs the daemon nothing.
    await new Promise(requestAnimationFrame);
  }
}

byId("lookup").onsubmit = (event) => {
  event.preventDefault();
  lookUpTypedKey();
};

repeat(REFRESH_MS, refreshNode);
repeat(REFRESH_MS, refreshRecords);
repeat(TICK_MS, render);
