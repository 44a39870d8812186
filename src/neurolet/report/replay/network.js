"use strict";
// One frame's network, forwards and backwards. Only the outputs' deltas come with the page.

const sigmoid = (z) => 1 / (1 + Math.exp(-z));
const silu = (z) => z * sigmoid(z);
const siluSlope = (z) => sigmoid(z) + silu(z) * (1 - sigmoid(z));

// FANN's tanh of straight pieces, as [output, slope].
function stepwise(z) {
  const sums = [0, 0.5493061543, 1.472219348, 2.6466529369];
  const outputs = [0, 0.5, 0.9, 0.99];
  const k = sums.findIndex((sum) => Math.abs(z) < sum);
  if (k < 0) return [Math.sign(z), 0];
  const slope = (outputs[k] - outputs[k - 1]) / (sums[k] - sums[k - 1]);
  return [Math.sign(z) * (outputs[k - 1] + slope * (Math.abs(z) - sums[k - 1])), slope];
}

// Each activation and its slope, from the sum z and the unit's gain g.
const ACTIVATIONS = {
  linear: [(z) => z, () => 1],
  relu: [(z) => Math.max(z, 0), (z) => +(z > 0)],
  leaky_relu: [(z) => Math.max(z, 0.01 * z), (z) => (z > 0 ? 1 : 0.01)],
  sigmoid: [sigmoid, (z) => sigmoid(z) * sigmoid(-z)],
  tanh: [Math.tanh, (z) => 1 - Math.tanh(z) ** 2],
  silu: [silu, siluSlope],
  gained_silu: [(z, g) => z + g * (silu(z) - z), (z, g) => 1 + g * (siluSlope(z) - 1)],
  step: [(z) => +(z >= 0)],
  sign: [(z) => (z >= 0 ? 1 : -1)],
  exp: [Math.exp, Math.exp],
  stepwise_sigmoid: [(z) => 0.5 + stepwise(z / 2)[0] / 2, (z) => stepwise(z / 2)[1] / 4],
  stepwise_tanh: [(z) => stepwise(z)[0], (z) => stepwise(z)[1]],
  gaussian: [(z) => Math.exp(-z * z), (z) => -2 * z * Math.exp(-z * z)],
  square: [(z) => z * z, (z) => 2 * z],
  sine: [Math.sin, Math.cos],
  cosine: [Math.cos, (z) => -Math.sin(z)],
  softsign: [(z) => z / (1 + Math.abs(z)), (z) => 1 / (1 + Math.abs(z)) ** 2],
  softmax: [(z) => z], // normalised by `forward`, over the whole layer
};

// A frame's units in order, inputs first. A cut weight or bias is null, and counts as 0.
function unitsOf(frame, nInputs) {
  const units = Array.from({ length: nInputs }, (_, i) => ({ links: [], gain: frame.gains[0]?.[i] ?? 1 }));
  frame.layers.forEach(({ activation, firstSource, units: rows }, layer) => {
    rows.forEach((row, j) => {
      const links = row.slice(0, -1).map((weight, i) => ({ source: firstSource + i, weight }));
      units.push({
        activation,
        links: links.filter((link) => link.weight !== null),
        bias: row.at(-1),
        gain: frame.gains[layer + 1]?.[j],
      });
    });
  });
  units.forEach((unit, i) => (unit.slot = frame.slots[i]));
  return units;
}

// `columns` has an array for each input. Returns each unit's sums and outputs, in arrays as long.
function forward(units, columns) {
  const sums = [];
  const outputs = columns.map((column, i) => Float64Array.from(column, (x) => x * units[i].gain));
  for (let u = columns.length; u < units.length; u++) {
    const { activation, links, bias, gain } = units[u];
    const sum = new Float64Array(columns[0].length);
    for (const { source, weight } of links) {
      const values = outputs[source];
      for (let r = 0; r < sum.length; r++) sum[r] += weight * values[r];
    }
    sums[u] = sum.map((z) => z + bias);
    outputs[u] = sums[u].map((z) => ACTIVATIONS[activation][0](z, gain));
  }
  const softmax = outputs.filter((_, u) => units[u].activation === "softmax");
  for (let r = 0; softmax.length && r < columns[0].length; r++) {
    const largest = softmax.reduce((most, values) => Math.max(most, values[r]), -Infinity);
    const total = softmax.reduce((sum, values) => sum + Math.exp(values[r] - largest), 0);
    for (const values of softmax) values[r] = Math.exp(values[r] - largest) / total;
  }
  return { sums, outputs };
}

// Backpropagation for one row: each unit's delta is its slope times the weighted deltas above it.
function backward(units, sums, outputDeltas) {
  const errors = units.map(() => 0);
  const deltas = [];
  const firstOutput = units.length - outputDeltas.length;
  for (let u = units.length - 1; units[u].activation; u--) {
    const { activation, links, gain } = units[u];
    deltas[u] = u >= firstOutput ? outputDeltas[u - firstOutput] : errors[u] * ACTIVATIONS[activation][1](sums[u], gain);
    for (const { source, weight } of links) errors[source] += weight * deltas[u];
  }
  return deltas;
}
