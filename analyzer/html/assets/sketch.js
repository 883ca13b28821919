// The timeline of one step. Bars come in nanoseconds from the step's start.

const BAR_KEYS = ["kind", "track", "name", "count", "bytes", "from", "length", "unsureBefore", "unsureAfter"];
const ARROW_KEYS = ["copyTrack", "copyEnd", "kernelTrack", "kernelStart", "exposed"];
// As enum bar_kind
const BAR_KINDS = [
  { color: "compute", row: "kernels", plural: "kernels" },
  { color: "copy_wait", row: "copies", plural: "copies" },
  { color: "call", row: "calls", plural: "calls" },
  { color: "sync", row: "calls", plural: "calls" },
];
const ROW = { pitch: 38, height: 20, top: 26 };
const LETTER_WIDTH = 6.2;
let hatchCount = 0;

function readBars(sketch) {
  const names = [...sketch.querySelectorAll("li")].map((item) => item.textContent);
  return readRows(sketch.querySelector(".bars"), BAR_KEYS).map((bar) => ({
    ...bar, ...BAR_KINDS[bar.kind], name: names[bar.name], shade: bar.name % 2,
    from: bar.from / 1e9, to: (bar.from + bar.length) / 1e9,
    sureFrom: (bar.from + bar.unsureBefore) / 1e9, sureTo: (bar.from + bar.length - bar.unsureAfter) / 1e9,
  }));
}

// The host's threads first, then copies, then kernels: the order in which one holds up the next.
function makeRows(bars) {
  const rows = [];
  for (const kind of ["calls", "copies", "kernels"]) {
    const own = bars.filter((bar) => bar.row === kind);
    for (const track of new Set(own.map((bar) => bar.track)))
      rows.push({ kind, track, bars: own.filter((bar) => bar.track === track), y: ROW.top + rows.length * ROW.pitch });
  }
  return rows;
}

function drawHatch(plot, color) {
  const id = `hatch${hatchCount++}`;
  const pattern = draw(plot.svg, "pattern",
    { id, class: color, width: 5, height: 5, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" });
  draw(pattern, "rect", { width: 5, height: 5 });
  draw(pattern, "path", { d: "M1 0V5", "stroke-width": 1.5 });
  return `url(#${id})`;
}

function barLabel(bar) {
  if (bar.count === 1) return bar.name;
  return bar.name === "graph" ? `graph of ${bar.count} kernels` : `${bar.count} ${bar.plural}, from ${bar.name}`;
}

function drawBar(plot, bar, y, hatches) {
  const [from, to, sureFrom, sureTo] = [bar.from, bar.to, bar.sureFrom, bar.sureTo].map((time) => plot.clamp(plot.x(time)));
  const box = (left, right, look) =>
    draw(plot.svg, "rect", { x: left, y, width: Math.max(right - left - 0.5, bar.row === "copies" ? 1.5 : 0.7), height: ROW.height, ...look });
  const isSure = bar.sureTo > bar.sureFrom || bar.row === "calls";
  const letters = Math.floor((to - from - 8) / LETTER_WIDTH);

  if (!isSure || to - from - (sureTo - sureFrom) > 0.5) box(from, to, { fill: hatches[bar.color] || "none" });
  if (isSure && bar.sureTo >= plot.from && bar.sureFrom <= plot.to)
    box(sureFrom, sureTo, { class: `sure ${bar.color} ${bar.shade && bar.kind === 0 ? "other" : ""}` });
  if (letters < 4) return;
  const onSure = sureTo - sureFrom > 0.7 * (to - from);
  const room = onSure ? Math.floor((sureTo - sureFrom - 8) / LETTER_WIDTH) : letters;
  const label = barLabel(bar);
  draw(plot.svg, "text", { class: `name ${onSure ? bar.color : "unsure"}`, x: (onSure ? sureFrom : from) + 4, y: y + 14 },
    label.length > room ? `${label.slice(0, room - 1)}\u2026` : label);
}

function drawArrow(plot, rows, arrow) {
  const from = rows.find((row) => row.kind === "copies" && row.track === arrow.copyTrack);
  const to = rows.find((row) => row.kind === "kernels" && row.track === arrow.kernelTrack);
  const [x1, x2] = [plot.x(arrow.copyEnd / 1e9), plot.x(arrow.kernelStart / 1e9)];
  if (!from || !to || x1 < plot.left || x2 > plot.right) return;
  draw(plot.svg, "path", { class: "arrow", d: `M${x1} ${from.y + ROW.height}L${x2} ${to.y - 6}m-2.5 0h5l-2.5 5.5z` });
}

function paintSketch(plot, rows, arrows, seconds) {
  const bottom = ROW.top + rows.length * ROW.pitch - 12;
  const hatches = { compute: drawHatch(plot, "compute"), copy_wait: drawHatch(plot, "copy_wait") };
  const [start, end] = [0, seconds].map((time) => plot.clamp(plot.x(time)));

  draw(plot.svg, "rect", { class: "ground", x: start, y: ROW.top - 6, width: end - start, height: bottom - ROW.top + 6 });
  plot.drawAxis(ROW.top - 6, bottom);
  for (const row of rows) {
    draw(plot.svg, "text", { class: "title", x: 0, y: row.y + 9 }, row.kind);
    draw(plot.svg, "text", { x: 0, y: row.y + 21 }, row.kind === "calls" ? "host" : `stream ${row.track + 1}`);
    for (const bar of row.bars) if (bar.to >= plot.from && bar.from <= plot.to) drawBar(plot, bar, row.y, hatches);
  }
  for (const arrow of arrows) drawArrow(plot, rows, arrow);
  return bottom + 18;
}

function describeBar(bar, arrows) {
  const [most, sure] = [bar.to - bar.from, bar.sureTo - bar.sureFrom];
  const exposed = arrows
    .filter((arrow) => bar.row === "copies" && arrow.copyTrack === bar.track)
    .filter((arrow) => arrow.copyEnd / 1e9 > bar.from && arrow.copyEnd / 1e9 <= bar.to)
    .reduce((sum, arrow) => sum + arrow.exposed / 1e9, 0);
  return [
    barLabel(bar),
    sure > 0.999 * most ? quantity(most, "s") : `${quantity(sure, "s")} to ${quantity(most, "s")}`,
    bar.bytes && quantity(bar.bytes, "B"),
    `${sure > 0.999 * most ? "at" : "not before"} ${quantity(bar.from, "s", 4)}`,
    bar.row === "calls" && `thread ${bar.track}`,
    exposed && `kept the device idle for ${quantity(exposed, "s")}`,
  ];
}

function explainSketch(plot, rows, arrows, x, y) {
  const row = rows.find((each) => y >= each.y - 4 && y <= each.y + ROW.height + 4);
  const distance = (bar) => Math.max(plot.x(bar.from) - x, x - plot.x(bar.to), 0);
  const nearest = row?.bars.reduce((best, bar) => (distance(bar) <= distance(best) ? bar : best));
  return nearest && distance(nearest) < 5 && describeBar(nearest, arrows);
}

for (const sketch of document.querySelectorAll(".sketch")) {
  const bars = readBars(sketch);
  const rows = makeRows(bars);
  const arrows = readRows(sketch.querySelector(".arrows"), ARROW_KEYS);
  const seconds = Math.max(sketch.dataset.ns / 1e9, 1e-6);
  const from = Math.max(Math.min(0, ...bars.map((bar) => bar.from)), -seconds);

  new Plot(sketch, from, seconds * 1.01, 62, (plot) => paintSketch(plot, rows, arrows, seconds),
    (plot, x, y) => explainSketch(plot, rows, arrows, x, y));
}
