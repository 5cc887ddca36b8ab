// One channel, source or reference. `view` is the part of the axis that all panels show.
const MOST_MARKS = 300;

class Panel {
  constructor(section, data) {
    Object.assign(this, { section, data, plot: section.querySelector(".course") });
    this.extent = this.span(0, data.length - 1);
    this.axis = axisFor(data.axis, this.extent, (this.extent[1] - this.extent[0]) / Math.max(data.length - 1, 1) || 1);
    const places = section.querySelector(".places");
    if (data.places.length) places.append("Most was removed at");
    for (const [first, last] of data.places) {
      const button = places.appendChild(document.createElement("button"));
      button.textContent = this.axis.spelled(this.x(first));
      button.onclick = () => zoom(this.span(first, last - 1));
    }
  }

  x(sample) {
    return interpolate(...this.data.knots, sample);
  }

  span(first, last) {
    return [this.x(first), this.x(last)].sort((a, b) => a - b);
  }

  plotted(sample) {
    return this.axis.toPlot(this.x(sample));
  }

  open() {
    if (this.stretches) return;
    const { outline, stretches } = this.data;
    this.outline = outline && outline.traces.map(unpack);
    this.stretches = stretches.map(({ first, traces }) => {
      const rows = traces.map(unpack);
      if (rows.length > 1) rows.unshift(rows[0].map((after, i) => after + rows[1][i]));
      return { first, last: first + rows[0].length, rows };
    });
    this.spans = Object.entries(this.data.events).map(([name, differences]) => [name, unpackSpans(differences)]);
    this.redraw();
    this.plot.on("plotly_relayout", (change) => {
      dragmode = change.dragmode ?? dragmode;
      const moved = Object.keys(change).some((key) => key.startsWith("xaxis.range"));
      if (moved || change.dragmode) zoom(this.plot.layout.xaxis.range.map((x) => this.axis.fromPlot(x)));
    });
    this.plot.on("plotly_doubleclick", () => zoom(whole));
  }

  redraw() {
    if (!this.stretches) return;
    show(this.section.querySelector(".spectra"), this.data.spectra);
    this.draw();
  }

  draw() {
    if (!this.stretches) return;
    const { outline, course, knots, length } = this.data;
    const ends = view.map((x) => Math.min(Math.max(interpolate(knots[1], knots[0], x), 0), length - 1));
    const [first, last] = [Math.floor(Math.min(...ends) + 1e-6), Math.ceil(Math.max(...ends) - 1e-6) + 1];
    const stretch = this.stretches.find((each) => each.first <= first && last <= each.last);
    const exact = stretch && last - first <= MOST_POINTS;
    const shapes = stretch
      ? stretch.rows.map((row) => (exact ? line : band)(row, first - stretch.first, last - stretch.first, (i) => this.plotted(i + stretch.first)))
      : this.outline.map((row) =>
          band(row, 2 * Math.floor(first / outline.width), 2 * Math.ceil(last / outline.width), (i) => this.plotted((i * outline.width) / 2)),
        );
    // The error band shows only where single samples do.
    const traces = course.data.flatMap((trace, i) => (!trace.legendgroup ? { ...trace, ...shapes[i] } : exact ? { ...trace, x: shapes[i].x, y: shapes[i].y } : []));
    const { marks, shaded, hidden } = this.events(first, last);
    const range = view.map((x) => this.axis.toPlot(x));
    const xaxis = { ...course.layout.xaxis, ...this.axis.layout(view, this.plot.clientWidth / 100), range };
    const layout = { ...course.layout, xaxis, hoversubplots: "axis" };
    if (marks.length) layout.showlegend = true;
    layout.yaxis3 = { overlaying: "y", range: [0, 1], visible: false, fixedrange: true };
    layout.shapes = [...shaded, ...(stretch ? [] : this.storedMarks(first, last))];
    show(this.plot, { data: [...traces, ...marks], layout }, IN_TIME);
    const advice = stretch ? `Zoom in to see the samples${course.data.some((trace) => trace.legendgroup) ? " and their errors" : ""}.` : "The page holds every sample only under the green marks.";
    this.section.querySelector(".detail").textContent = [
      exact ? "Every sample is drawn." : `The band runs from the least to the greatest value. ${advice}`,
      ...hidden.map((text) => `Zoom in to see the marks for “${text}”.`),
    ].join(" ");
  }

  // Every event has a mark above the trace, and one that lasts is shaded too.
  events(first, last) {
    const found = { marks: [], shaded: [], hidden: [] };
    const color = colour("event");
    for (const [i, [name, spans]] of this.spans.entries()) {
      const near = spans.filter(([start, stop]) => stop >= first && start < last);
      if (near.length > MOST_MARKS) found.hidden.push(name);
      if (near.length > MOST_MARKS || !near.length) continue;
      const x = near.map(([start]) => this.plotted(Math.max(start, first)));
      const marker = { color, symbol: ["triangle-down", "diamond", "x", "circle"][i % 4], size: 7 };
      found.marks.push({ name, x, y: x.map(() => 0.98), yaxis: "y3", mode: "markers", marker, line: { color }, hoverinfo: "skip" });
      for (const [start, stop] of near.filter(([start, stop]) => stop - start > (last - first) / BINS)) {
        found.shaded.push({ ...this.bar(start, stop), y0: 0, y1: 1, fillcolor: color, opacity: 0.12 });
      }
    }
    return found;
  }

  storedMarks(first, last) {
    const near = this.stretches.filter((each) => each.last > first && each.first < last);
    return near.map((each) => ({ ...this.bar(each.first, each.last), y0: 0.99, y1: 1, fillcolor: colour("source") }));
  }

  bar(first, last) {
    return { type: "rect", yref: "paper", x0: this.plotted(first), x1: this.plotted(last), line: { width: 0 } };
  }
}
