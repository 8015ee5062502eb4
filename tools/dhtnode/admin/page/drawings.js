// The ring of ids, and the charts.

const RING_RADIUS = 116;

/** Ids run clockwise from the top. */
function placeOf(id, radius = RING_RADIUS) {
  const angle = (2 * Math.PI * parseInt(id.slice(0, 8), 16)) / 2 ** 32;
  return [radius * Math.sin(angle), -radius * Math.cos(angle)];
}

function dot(id, radius, className, title) {
  const [cx, cy] = placeOf(id);
  return svg("circle", { cx, cy, r: radius, class: className }, svg("title", {}, title));
}

function markOf(peer) {
  if (peer.state === "lost" || peer.state === "failing") return "bad";
  return peer.connected ? "peer" : "idle";
}

function drawRing(status, peers, keyId, holders) {
  const parts = [svg("circle", { r: RING_RADIUS, class: "rule", "stroke-width": 3 })];
  for (const digit of "02468ace") {
    const [x, y] = placeOf(`${digit}0000000`, RING_RADIUS + 24);
    parts.push(svg("text", { x, y: y + 4, "text-anchor": "middle" }, `${digit}0`));
  }
  for (const peer of peers.filter((one) => one.connected)) {
    const d = `M${placeOf(status.node_id)} Q0,0 ${placeOf(peer.node_id)}`;
    parts.push(svg("path", { d, class: "link peer" }));
  }
  for (const peer of peers) {
    const title = `${peer.peer_id}\nnode ${peer.node_id}\n${peer.problem ?? latency(peer.round_trip)}`;
    parts.push(dot(peer.node_id, 5, `mark ${markOf(peer)}`, title));
  }
  parts.push(dot(status.node_id, 7, "mark self", `This node: ${status.node_id}`));
  for (const holder of holders) parts.push(dot(holder.node_id, 8.5, "halo key", holder.peer_id));
  if (keyId) {
    const ends = [-15, 15].map((reach) => placeOf(keyId, RING_RADIUS + reach));
    parts.push(svg("path", { d: `M${ends[0]} L${ends[1]}`, class: "series key" }));
  }
  refill(byId("ring"), ...parts);
}

const CHARTS = [
  { title: "Requests a second", spell: rounded, least: 1,
    series: { served: "served", sent: "sent", unanswered: "unanswered" } },
  { title: "Round trips and serving time", spell: latency, least: 0.0001,
    series: { round_trip_p50: "p50", round_trip_p99: "p99", serve_p99: "serve p99" } },
  { title: "Traffic a second", spell: size, least: 1024, base: 2,
    series: { bytes_received: "received", bytes_sent: "sent" } },
  { title: "Storage", spell: size, least: 1024, base: 2, series: { bytes_stored: "used" } },
];
const SERIES_CLASSES = ["first", "second", "third"];
const PLOT = { left: 58, right: 356, top: 8, bottom: 98 };

function roundUp(number, base = 10) {
  const power = base ** Math.floor(Math.log(number) / Math.log(base));
  return [1, 2, 5, 10].find((step) => step * power >= number) * power;
}

/** A sample with no value leaves a gap, and one between two gaps is a point. */
function lineThrough(points) {
  return points.map((point, i) => (!point ? "" : points[i - 1] ? `L${point}` : `M${point}h0`)).join("");
}

function drawChart({ title, spell, least, base, series }, { period, samples }) {
  const names = Object.keys(series);
  const highest = roundUp(Math.max(least, ...samples.flatMap((one) => names.map((name) => one[name]))), base);
  const span = Math.max((samples.length - 1) * period, 60);
  const xOf = (i) => PLOT.right - ((PLOT.right - PLOT.left) * (samples.length - 1 - i) * period) / span;
  const yOf = (value) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * value) / highest;

  const plot = svg("svg", { viewBox: "0 0 360 116", role: "img", "aria-label": title });
  for (const value of [0, highest / 2, highest]) {
    plot.append(
      svg("path", { d: `M${PLOT.left},${yOf(value)}H${PLOT.right}`, class: "rule" }),
      svg("text", { x: PLOT.left - 6, y: yOf(value) + 3, "text-anchor": "end" }, value ? spell(value) : "0"));
  }
  plot.append(
    svg("text", { x: PLOT.left, y: 113 }, `${duration(span)} ago`),
    svg("text", { x: PLOT.right, y: 113, "text-anchor": "end" }, samples.length ? "now" : "no samples yet"));
  const legend = html("p", "legend");
  names.forEach((name, n) => {
    const points = samples.map((one, i) => (one[name] === null ? null : [xOf(i), yOf(one[name])]));
    plot.append(svg("path", { d: lineThrough(points), class: `series ${SERIES_CLASSES[n]}` }));
    const latest = samples.at(-1)?.[name] ?? null;
    legend.append(html("span", SERIES_CLASSES[n], `${series[name]} ${latest === null ? DASH : spell(latest)}`));
  });
  return html("section", "", html("h2", "", title), plot, legend);
}

function drawCharts(history) {
  refill(byId("charts"), ...CHARTS.map((chart) => drawChart(chart, history)));
}
