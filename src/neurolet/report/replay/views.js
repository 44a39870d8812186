
// The four cards, each drawn from `state`. Users' text only ever goes in as text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { frames, names, X, Y } = data;
const nInputs = data.sizes[0];
const nOutputs = data.sizes.at(-1);
const firstOutput = names.length - nOutputs;
const isSoftmax = frames[0].layers.at(-1).activation === "softmax";
const state = { frame: 0, row: X.length - 1, view: "weights", across: data.axes[0], up: data.axes[1] ?? 0, output: 0, chosen: null };
const ORANGE = [232, 113, 10];
const BLUE = [31, 130, 200];
const CLASS_COLOURS = [ORANGE, BLUE, [44, 160, 90], [148, 103, 189], [214, 39, 70], [23, 180, 195], [170, 160, 30], [227, 119, 194], [140, 86, 75], [127, 127, 127]];
const MOST_NUMBERED = 24; // lines; more numbers than that would cover one another
const KEYS = {
  weights: "Lines are weights, and the number by a unit is its bias. Each tile maps what its unit computes.",
  forward: "For the chosen row, lines are weight × input, and the number by a unit is its output.",
  backward: "For the chosen row, lines are gradients (input × delta), and the number by a unit is its delta.",
};

const clamp = (x, low, high) => Math.min(Math.max(x, low), high);
const range = (count) => Array.from({ length: count }, (_, i) => i);
const extent = (values) => values.reduce(([low, high], x) => [Math.min(low, x), Math.max(high, x)], [Infinity, -Infinity]);
const rem = () => parseFloat(getComputedStyle(document.documentElement).fontSize);
const rgb = (colour) => `rgb(${colour})`;
const signed = (x) => [...(x < 0 ? ORANGE : BLUE), 255 * Math.min(Math.abs(x), 1)];
const classColour = (k) => CLASS_COLOURS[k % CLASS_COLOURS.length];
const largestAt = (values) => values.indexOf(Math.max(...values));
const polyline = (points) => "M" + points.map(([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`).join("L");

function short(x, digits = 3) {
  if (x === null || x === undefined) return "";
  const tiny = x !== 0 && Math.abs(x) < 1e-3;
  const text = tiny || Math.abs(x) >= 1e7 ? x.toExponential(digits - 1) : String(+x.toPrecision(digits));
  return text.replace(/^-/, "−");
}

function add(parent, name, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function padded([low, high], share = 0.14) {
  const margin = (high - low) * share || 1;
  return [low - margin, high + margin];
}

function ticks([low, high], count) {
  const power = 10 ** Math.floor(Math.log10((high - low) / count));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (factor * power) <= count);
  const first = Math.ceil(low / step);
  return range(Math.floor(high / step) - first + 1).map((i) => +((first + i) * step).toPrecision(12));
}

// Clears a chart and draws its axes. Returns its box, and the functions from data to pixels.
function chart(svg, xRange, yRange, xName, yName, yTicks, xTicks = ticks(xRange, 5)) {
  svg.replaceChildren();
  const { width, height } = svg.getBoundingClientRect();
  const left = 4 * rem();
  const box = { x: left, y: 4, width: Math.max(width - left - 8, 1), height: Math.max(height - 2.3 * rem() - 4, 1) };
  const x = (value) => box.x + (box.width * (value - xRange[0])) / (xRange[1] - xRange[0]);
  const y = (value) => box.y + (box.height * (yRange[1] - value)) / (yRange[1] - yRange[0]);
  const bottom = box.y + box.height;
  add(svg, "rect", { ...box, class: "frame" });
  for (const tick of xTicks) add(svg, "text", { x: x(tick), y: bottom + 0.7 * rem() }, short(tick, 6));
  for (const [tick, text] of yTicks ?? ticks(yRange, 5).map((tick) => [tick, short(tick, 6)])) {
    add(svg, "text", { x: left - 6, y: y(tick), style: "text-anchor:end" }, text);
  }
  add(svg, "text", { x: left + box.width / 2, y: bottom + 1.7 * rem() }, xName);
  add(svg, "text", { transform: `translate(${0.3 * rem()} ${bottom / 2}) rotate(-90)` }, yName);
  return { box, x, y };
}

// ---- The plane (or line) of inputs on which outputs are mapped; the rest are the chosen row's.

const inputRange = (input) => padded(extent(X.map((row) => row[input])));

function sweep(units, side) {
  const along = ([low, high], i) => low + ((high - low) * (i + 0.5)) / side;
  const [across, up] = [state.across, state.up].map(inputRange);
  const columns = X[state.row].map((x) => new Float64Array(nInputs > 1 ? side * side : side).fill(x));
  if (nInputs > 1) columns[state.up] = columns[0].map((_, i) => along(up, side - 1 - Math.floor(i / side)));
  columns[state.across] = columns[0].map((_, i) => along(across, i % side));
  return forward(units, columns).outputs;
}

function paint(canvas, side, colourAt) {
  const image = new ImageData(side, side);
  for (let i = 0; i < side * side; i++) image.data.set(colourAt(i), 4 * i);
  Object.assign(canvas, { width: side, height: side }).getContext("2d").putImageData(image, 0, 0);
}

// Marching squares: the segments along which `values` cross zero, in shares of the square.
function contour(values, side) {
  const segments = [];
  for (let i = 0; i < side * (side - 1); i++) {
    if (i % side === side - 1) continue;
    const corners = [i, i + 1, i + side + 1, i + side];
    const crossings = corners.flatMap((a, k) => {
      const b = corners[(k + 1) % 4];
      if (values[a] >= 0 === values[b] >= 0) return [];
      const mix = (f) => (f(a) + ((f(b) - f(a)) * values[a]) / (values[a] - values[b]) + 0.5) / side;
      return [[mix((j) => j % side), mix((j) => Math.floor(j / side))]];
    });
    while (crossings.length) segments.push(crossings.splice(0, 2));
  }
  return segments;
}

// An output or target, from -1 at the lowest target to 1 at the highest.
function centred(value, output) {
  const [low, high] = data.targetRanges[output];
  return (2 * value - low - high) / (high - low || 1);
}

function targetColour(targets) {
  if (isSoftmax) return rgb(classColour(largestAt(targets)));
  const share = 50 + 50 * centred(targets[state.output], state.output);
  const pure = rgb(share < 50 ? ORANGE : BLUE);
  return nInputs > 1 || data.isClasses ? `color-mix(in srgb, ${pure} ${Math.abs(2 * share - 100)}%, #ccc)` : rgb(BLUE);
}

function drawAnswer(units) {
  const svg = byId("points");
  const cost = units.reduce((sum, unit) => sum + unit.links.length + 10, 0);
  const side = nInputs > 1 ? Math.round(clamp(Math.sqrt(6e6 / cost), 40, 160)) : 300;
  const outputs = sweep(units, side).slice(-nOutputs);
  const yRange = nInputs > 1 ? inputRange(state.up) : padded(data.targetRanges[state.output]);
  const yName = names[nInputs > 1 ? state.up : firstOutput + state.output];
  const { box, x, y } = chart(svg, inputRange(state.across), yRange, names[state.across], yName);
  const inBox = ([u, v]) => [box.x + u * box.width, box.y + v * box.height];
  let lines = [];
  if (nInputs === 1) {
    lines = [Array.from(outputs[state.output], (value, i) => [inBox([(i + 0.5) / side, 0])[0], y(clamp(value, ...yRange))])];
  } else {
    // How far each class is ahead of its best rival, or one output is above the middle.
    const leads = isSoftmax
      ? outputs.map((own) => own.map((p, i) => p - outputs.reduce((most, other) => (other === own ? most : Math.max(most, other[i])), 0)))
      : [outputs[state.output].map((value) => centred(value, state.output))];
    paint(byId("answer"), side, (i) => {
      const k = largestAt(leads.map((lead) => lead[i]));
      const [red, green, blue, alpha] = isSoftmax ? [...classColour(k), 255 * leads[k][i]] : signed(leads[0][i]);
      return [red, green, blue, alpha * (data.isClasses ? 0.45 : 0.85)];
    });
    byId("answer").style.cssText = `left:${box.x}px;top:${box.y}px;width:${box.width}px;height:${box.height}px`;
    if (data.isClasses) lines = leads.flatMap((lead) => contour(lead, side)).map((segment) => segment.map(inBox));
  }
  const r = rem() * clamp(1.9 / X.length ** 0.37, 0.2, 0.6);
  const place = (row) => ({ cx: x(X[row][state.across]), cy: y(nInputs > 1 ? X[row][state.up] : Y[row][state.output]) });
  const boundary = add(svg, "path", { d: lines.map(polyline).join(""), class: "line" });
  Y.forEach((targets, row) => {
    add(svg, "circle", { ...place(row), r, class: "dot", style: `fill:${targetColour(targets)}` }).onclick = () => show({ row });
  });
  if (nInputs === 1) svg.append(boundary);
  add(svg, "circle", { ...place(state.row), r: r + 2, class: "ring", style: `fill:${targetColour(Y[state.row])}` });
  drawLegend();
}

const className = (k) => data.classes[k] ?? `class ${k}`;

function drawLegend() {
  const legend = byId("legend");
  const ends = data.targetRanges[state.output].map((end, k) => data.classes[k] ?? `${names[firstOutput + state.output]} = ${short(end)}`);
  legend.replaceChildren();
  (isSoftmax ? range(nOutputs).map(className) : nInputs > 1 || data.isClasses ? ends : []).forEach((text, k) => {
    add(legend, "i", { style: `background:${rgb(classColour(k))}` });
    legend.append(text);
  });
  if (nInputs > 2) legend.append(" · The other inputs are held at the chosen row's.");
  if (X.length < data.nRows) legend.append(` · ${X.length} of ${data.nRows} rows`);
}

// ---- The network. Its elements last from frame to frame, so that they can grow and fade.

const tiles = names.map((name, slot) => {
  const tile = add(byId("network"), "button", { class: "unit", title: name });
  tile.onclick = () => show({ chosen: state.chosen === slot ? null : slot });
  return { tile, canvas: add(tile, "canvas"), label: add(tile, "span"), born: frames.findIndex((frame) => frame.slots.includes(slot)) };
});
const lineGroup = add(byId("links"), "g");
const textGroup = add(byId("links"), "g");
const lines = new Map();
const finalWeights = frames.at(-1).layers.flatMap((layer) => layer.units.flat()).filter(Boolean).map(Math.abs).sort((a, b) => a - b);

function layOut() {
  const area = byId("network");
  const tallest = Math.max(...data.sizes);
  area.style.minWidth = `${2.1 * data.sizes.length}rem`;
  area.style.minHeight = `${0.6 * tallest + 2}rem`;
  const { clientWidth: width, clientHeight: height } = area;
  const [low, high] = extent(data.places.map((place) => place[1]));
  const columnWidth = width / data.sizes.length;
  const isLifted = data.places.some((place) => place[1] > 0.5);
  const spots = data.places.map(([layer]) => {
    const pitch = (height - 1.5 * rem()) / Math.max(isLifted ? data.sizes[layer] / 0.5 : data.sizes[layer], 4);
    const crowded = pitch < 2.7 * rem();
    return { crowded, size: clamp(Math.min(pitch - (crowded ? 0.3 : 1.6) * rem(), 0.55 * columnWidth), 6, 4.6 * rem()) };
  });
  const widest = extent(spots.map((spot) => spot.size))[1];
  const margin = Math.max(widest / 2 + 4, Math.min(columnWidth / 2, (names[0].length > 4 ? 3.6 : 2.4) * rem()));
  const outermost = extent(spots.filter((_, slot) => [low, high].includes(data.places[slot][1])).map((spot) => spot.size))[1];
  const span = height - outermost - 2.7 * rem() - 4;
  data.places.forEach(([layer, level], slot) => {
    spots[slot].x = margin + ((width - 2 * margin) * layer) / (data.sizes.length - 1);
    spots[slot].y = outermost / 2 + 4 + span * (high > low ? (high - level) / (high - low) : 0.5);
  });
  return { spots, columnWidth, height };
}

function drawTile(canvas, values, side, slot) {
  const scale = Math.max(...values.map(Math.abs), 1e-9);
  const level = (value) => (slot >= firstOutput && !isSoftmax ? centred(value, slot - firstOutput) : value / scale);
  const [low, high] = padded(extent(values));
  const onCurve = (i) => {
    const height = high - ((high - low) * (Math.floor(i / side) + 0.5)) / side;
    const value = values[i % side];
    return height <= value ? signed(Math.sign(value) * 0.65) : [0, 0, 0, 0];
  };
  paint(canvas, side, nInputs > 1 ? (i) => signed(0.85 * clamp(level(values[i]), -1, 1)) : onCurve);
}

function drawNetwork(units, pass) {
  const { spots, columnWidth, height } = layOut();
  const side = nInputs > 1 && units.length > 40 ? 20 : 56;
  const maps = sweep(units, side);
  const present = new Set(units.map((unit) => unit.slot));
  tiles.forEach(({ tile, label, born }, slot) => {
    const { x, y, size, crowded } = spots[slot];
    tile.className = present.has(slot) ? "unit" : born > state.frame ? "unit unborn" : "unit gone";
    tile.classList.toggle("chosen", slot === state.chosen);
    tile.classList.toggle("crowded", crowded);
    tile.style.cssText = `left:${x}px;top:${y}px;width:${size}px;height:${size}px`;
    label.replaceChildren();
    add(label, "b", {}, names[slot]);
  });
  const shown = units.flatMap((unit, u) => {
    const number = { weights: unit.bias, forward: pass.outputs[u], backward: pass.deltas[u] }[state.view];
    if (columnWidth > 4 * rem()) tiles[unit.slot].label.append(" " + short(number, 2));
    drawTile(tiles[unit.slot].canvas, maps[u], side, unit.slot);
    return unit.links.map(({ source, weight }) => {
      const input = pass.outputs[source];
      const value = { weights: weight, forward: weight * input, backward: pass.deltas[u] * input }[state.view];
      return { from: units[source].slot, to: unit.slot, value };
    });
  });

  const largest = extent(shown.map((link) => Math.abs(link.value)))[1];
  const typical = (state.view === "weights" ? 1.5 * finalWeights[finalWeights.length >> 1] : largest / 2) || 1;
  const widest = rem() * clamp(4 / Math.sqrt(Math.max(shown.length, lines.size)), 0.12, 0.6);
  const isChosen = ({ from, to }) => [null, from, to].includes(state.chosen);
  const numbered = shown.filter(isChosen).length <= Math.min(MOST_NUMBERED, (columnWidth / rem()) ** 2 / 7);
  for (const line of lines.values()) line.style.opacity = 0;
  textGroup.replaceChildren();
  for (const link of shown) {
    const key = `${link.from} ${link.to}`;
    if (!lines.has(key)) lines.set(key, add(lineGroup, "path"));
    const start = spots[link.from];
    const end = spots[link.to];
    const left = start.x + start.size / 2;
    const right = end.x - end.size / 2;
    const strength = Math.abs(link.value) / (Math.abs(link.value) + typical);
    const line = lines.get(key);
    line.setAttribute("d", `M${left} ${start.y}C${(left + right) / 2} ${start.y} ${(left + right) / 2} ${end.y} ${right} ${end.y}`);
    line.style.stroke = link.value < 0 ? "var(--negative)" : "var(--positive)";
    line.style.strokeWidth = 0.5 + widest * strength;
    line.style.opacity = isChosen(link) ? 0.25 + 0.7 * strength : 0.07;
    if (numbered && isChosen(link)) {
      // Towards the end at which the lines fan out, and not halfway, where they cross.
      const fansIn = shown.filter(({ to }) => to === link.to).length > shown.filter(({ from }) => from === link.from).length;
      const { x, y } = line.getPointAtLength(line.getTotalLength() * (fansIn ? 0.36 : 0.68));
      add(textGroup, "text", { x, y }, short(link.value, 2));
    }
  }
  const headings = new Map(units.map((unit) => [spots[unit.slot].x, unit.activation ?? "inputs"]));
  for (const [x, text] of columnWidth > 3 * rem() ? headings : []) add(textGroup, "text", { x, y: height - 0.6 * rem(), class: "layer" }, text);
  byId("key").textContent = KEYS[state.view];
  byId("equation").textContent = equation(units);
}

function equation(units) {
  const unit = units.find(({ slot }) => slot === state.chosen);
  if (!unit?.activation) return "Choose a unit to see its equation.";
  const terms = unit.links.map(({ source, weight }) => `${short(weight)} ${names[units[source].slot]}`);
  const sum = [...terms, short(unit.bias)].filter(Boolean).join(" + ").replaceAll("+ −", "− ");
  return `${names[unit.slot]} = ${unit.activation}(${sum || 0})`;
}

// ---- The chosen row, and the loss.

function drawTrace(units, pass) {
  const table = byId("trace");
  const hasDeltas = pass.deltas.length > 0;
  table.replaceChildren();
  const heading = add(add(table, "thead"), "tr");
  for (const text of ["unit", "sum", "output", "target", hasDeltas ? "delta" : "error"]) add(heading, "th", {}, text);
  const body = add(table, "tbody");
  units.forEach((unit, u) => {
    if (u < nInputs) return;
    const row = add(body, "tr");
    const target = Y[state.row][unit.slot - firstOutput];
    const last = hasDeltas ? pass.deltas[u] : target === undefined ? null : pass.outputs[u] - target;
    add(row, "th", {}, names[unit.slot]);
    for (const value of [pass.sums[u], pass.outputs[u], target, last]) add(row, "td", {}, short(value, 4));
  });
}

function drawLoss() {
  const svg = byId("curve");
  const losses = frames.map((frame) => frame.loss ?? 0);
  const [least, most] = extent(losses);
  const isLog = least > 0 && most > 30 * least;
  const heights = isLog ? losses.map(Math.log10) : losses;
  const yRange = padded(extent(heights), 0.08);
  const powers = isLog ? ticks(yRange, 4).filter(Number.isInteger).map((power) => [power, short(10 ** power, 1)]) : null;
  const steps = [frames[0].step, Math.max(frames.at(-1).step, frames[0].step + 1)];
  const { box, x, y } = chart(svg, steps, yRange, data.unit, "", powers, ticks(steps, 5).filter(Number.isInteger));
  const points = frames.map((frame, i) => [x(frame.step), y(heights[i])]);
  const [cx, cy] = points[state.frame];
  add(svg, "path", { d: `M${cx} ${box.y}v${box.height}`, class: "rule" });
  add(svg, "path", { d: polyline(points), class: "line future" });
  add(svg, "path", { d: polyline(points.slice(0, state.frame + 1)), class: "line past" });
  add(svg, "circle", { cx, cy, r: 0.35 * rem(), class: "dot", style: "fill:var(--positive)" });
}

// ---- Controls.

function show(change = {}) {
  Object.assign(state, change);
  const frame = frames[state.frame];
  const units = unitsOf(frame, nInputs);
  const result = forward(units, X[state.row].map((x) => [x]));
  const [sums, outputs] = [result.sums, result.outputs].map((each) => each.map((values) => values[0]));
  const pass = { sums, outputs, deltas: frame.deltas ? backward(units, sums, frame.deltas[state.row]) : [] };
  byId("slider").value = state.frame;
  byId("row").value = state.row;
  byId("caption").textContent = frame.caption;
  byId("loss").textContent = short(frame.loss, 4);
  byId("wrong").textContent = `${frame.wrong} of ${data.nRows}`;
  for (const button of byId("views").children) button.setAttribute("aria-pressed", button.value === state.view);
  drawNetwork(units, pass);
  drawAnswer(units);
  drawTrace(units, pass);
  drawLoss();
}

let timer = null;

function play(on) {
  clearInterval(timer);
  byId("play").setAttribute("aria-pressed", on);
  if (!on) return;
  if (state.frame === frames.length - 1) show({ frame: 0 });
  const next = () => (state.frame < frames.length - 1 ? show({ frame: state.frame + 1 }) : play(false));
  timer = setInterval(next, clamp(10000 / frames.length, 60, 900));
}

function addChoice(key, labels, description) {
  const select = add(byId("axes"), "select", { "aria-label": description, title: description });
  labels.forEach((label, value) => add(select, "option", { value }, label));
  select.value = state[key];
  select.onchange = () => {
    const other = { across: "up", up: "across" }[key];
    if (state[other] === +select.value) state[other] = byId(other).value = state[key]; // swap the axes
    show({ [key]: +select.value });
  };
  select.id = key;
}

if (nInputs > 2) addChoice("across", names.slice(0, nInputs), "Input across");
if (nInputs > 2) addChoice("up", names.slice(0, nInputs), "Input upwards");
if (nOutputs > 1 && !(isSoftmax && nInputs > 1)) addChoice("output", names.slice(firstOutput), "Output");
X.forEach((row, value) => {
  const inputs = row.slice(0, 4).map((x, i) => `${names[i]} = ${short(x)}`).join(", ");
  add(byId("row"), "option", { value }, `row ${data.rowNumbers[value]}: ${inputs}${nInputs > 4 ? ", …" : ""}`);
});
byId("answer-title").textContent = nInputs === 1 ? "Fitted curve" : data.isClasses ? "Decision boundary" : "Fitted surface";
byId("loss-name").textContent = data.lossName;
byId("score").hidden = !data.isClasses;
byId("views").lastElementChild.hidden = !frames.every((frame) => frame.deltas);
byId("slider").max = frames.length - 1;
byId("slider").oninput = ({ target }) => {
  play(false);
  show({ frame: +target.value });
};
byId("row").onchange = ({ target }) => show({ row: +target.value });
byId("views").onclick = ({ target }) => target.value && show({ view: target.value });
byId("play").onclick = () => play(byId("play").getAttribute("aria-pressed") === "false");
addEventListener("resize", () => show());
show();
show(); // again, now that the cards have their text and so their sizes
