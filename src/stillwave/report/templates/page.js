"use strict";
// Each zoom redraws from the stored samples, so a figure never holds more than a few thousand points.
const BINS = 1500;
const GAP = -32768;
const CONFIG = { responsive: true, displaylogo: false, modeBarButtons: [["zoom2d", "pan2d", "zoomOut2d", "toImage"]] };

function unpack({ step, middle, counts }) {
  const text = atob(counts);
  const values = new Float64Array(text.length / 2);
  for (let i = 0; i < values.length; i++) {
    const count = ((text.charCodeAt(2 * i) | (text.charCodeAt(2 * i + 1) << 8)) << 16) >> 16;
    values[i] = count === GAP ? NaN : middle + step * count;
  }
  return values;
}

// Piecewise linear, for knots that rise or fall.
function interpolate(from, to, value) {
  const sign = Math.sign(from.at(-1) - from[0]);
  let [low, high] = [0, from.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (sign * from[middle] <= sign * value) low = middle;
    else high = middle;
  }
  return to[low] + ((to[high] - to[low]) * (value - from[low])) / (from[high] - from[low] || 1);
}

// The values from `first` to `last`, or the least and greatest of each bin. `sampleOf` places an index.
function points(values, first, last, sampleOf) {
  const width = last - first > 3 * BINS ? Math.ceil((last - first) / BINS) : 1;
  const [samples, y] = [[], []];
  for (let start = first; start < last; start += width) {
    let [low, high] = [Infinity, -Infinity];
    for (let i = start; i < Math.min(start + width, last); i++) {
      if (values[i] < low) low = values[i];
      if (values[i] > high) high = values[i];
    }
    for (const value of width > 1 ? [low, high] : [low]) {
      samples.push(sampleOf(start));
      y.push(Number.isFinite(value) ? value : null);
    }
  }
  return { samples, y };
}

class Panel {
  constructor(section, data) {
    Object.assign(this, { section, data, plot: section.querySelector(".course"), view: [0, data.length] });
    section.querySelector(".closer").onclick = () => this.closer();
    section.querySelector(".whole").onclick = () => this.zoom(0, data.length);
  }

  open() {
    if (this.stretches) return;
    const { outline, stretches, spectra } = this.data;
    this.outline = outline && outline.traces.map(unpack);
    this.stretches = stretches.map(({ first, traces }) => {
      const rows = traces.map(unpack);
      if (rows.length === 2) rows.unshift(rows[0].map((after, i) => after + rows[1][i]));
      return { first, last: first + rows[0].length, rows };
    });
    Plotly.newPlot(this.section.querySelector(".spectra"), spectra.data, spectra.layout, CONFIG);
    this.draw();
    this.plot.on("plotly_relayout", (change) => {
      if (change["xaxis.autorange"]) return this.zoom(0, this.data.length);
      if (!Object.keys(change).some((key) => key.startsWith("xaxis.range"))) return;
      const ends = this.plot.layout.xaxis.range.map((x) => interpolate(this.data.knots[1], this.data.knots[0], x));
      this.zoom(Math.min(...ends), Math.max(...ends));
    });
    this.plot.on("plotly_doubleclick", () => this.zoom(0, this.data.length));
  }

  x(sample) {
    return interpolate(...this.data.knots, sample);
  }

  // All panels of this length follow, so that channels and sources stay side by side.
  zoom(first, last) {
    const view = [Math.max(Math.floor(first), 0), Math.min(Math.ceil(last) + 1, this.data.length)];
    if (view[1] - view[0] < 2) return this.draw();
    for (const panel of panels.filter((other) => other.data.length === this.data.length)) {
      panel.view = view;
      if (panel.stretches) panel.draw();
    }
  }

  closer() {
    const middle = (this.view[0] + this.view[1]) / 2;
    const distance = (stretch) => Math.max(stretch.first - middle, middle - stretch.last);
    const { first, last } = this.stretches.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    const size = Math.min(BINS, (this.view[1] - this.view[0]) / 2, last - first - 1);
    const start = Math.min(Math.max(middle - size / 2, first), last - size - 2);
    this.zoom(start, start + size);
  }

  draw() {
    const [first, last] = this.view;
    const { outline, course } = this.data;
    const stretch = this.stretches.find((s) => s.first <= first && last <= s.last);
    const lines = stretch
      ? stretch.rows.map((row) => points(row, first - stretch.first, last - stretch.first, (i) => i + stretch.first))
      : this.outline.map((row) =>
          points(row, 2 * Math.floor(first / outline.width), 2 * Math.ceil(last / outline.width), (i) => (i * outline.width) / 2),
        );
    const layout = structuredClone(course.layout);
    layout.xaxis.range = [this.x(first), this.x(last - 1)].sort((a, b) => a - b);
    const mark = { type: "rect", yref: "paper", y0: 0.985, y1: 1, fillcolor: "#0b7a5c", line: { width: 0 } };
    const near = stretch ? [] : this.stretches.filter((s) => s.last > first && s.first < last);
    layout.shapes = near.length > 60 ? [] : near.map((s) => ({ ...mark, x0: this.x(s.first), x1: this.x(s.last) }));
    const traces = course.data.map((trace, i) => ({
      ...trace,
      visible: this.plot.data?.[i].visible,
      x: lines[i].samples.map((sample) => this.x(sample)),
      y: lines[i].y,
    }));
    Plotly.react(this.plot, traces, layout, CONFIG);
    this.section.querySelector(".detail").textContent = stretch
      ? "Drag to zoom. Every sample is here."
      : `Drag to zoom. Drawn from the least and greatest of each ${outline.width} samples; ` +
        `${this.stretches.length} stretches (green marks) hold every sample.`;
  }
}

const data = JSON.parse(document.getElementById("data").textContent);
const panels = [...document.querySelectorAll(".panel")].map((section, i) => new Panel(section, data.panels[i]));
data.path?.forEach((figure, i) => Plotly.newPlot(i ? "path-gain" : "path-lag", figure.data, figure.layout, CONFIG));

// Later panels are drawn as they come near the screen.
panels.slice(0, 4).forEach((panel) => panel.open());
const watcher = new IntersectionObserver(
  (entries) => entries.forEach((e) => e.isIntersecting && panels.find((panel) => panel.section === e.target).open()),
  { rootMargin: "800px" },
);
panels.forEach((panel) => watcher.observe(panel.section));
addEventListener("beforeprint", () => panels.forEach((panel) => panel.open()));
