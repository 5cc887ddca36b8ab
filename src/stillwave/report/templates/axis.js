// Between samples, places on the axis, and times as people write them.
const CLOCK_FROM = 600; // seconds: a longer record reads better as h:mm:ss
const CLOCK_STEPS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800]
  .concat([1, 2, 6, 12, 24, 120, 720, 8760].map((hours) => 3600 * hours));
const PREFIXES = { "": 1, f: 1e-15, p: 1e-12, n: 1e-9, u: 1e-6, µ: 1e-6, μ: 1e-6, m: 1e-3, k: 1e3, M: 1e6, G: 1e9, T: 1e12 };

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

function clock(seconds, decimals = 0) {
  const rounded = Number(Math.abs(seconds).toFixed(decimals));
  const minutes = String(Math.floor(rounded / 60) % 60).padStart(2, "0");
  const rest = (100 + (rounded % 60)).toFixed(decimals).slice(1);
  return `${seconds < 0 ? "-" : ""}${Math.floor(rounded / 3600)}:${minutes}:${rest}`;
}

// Plain numbers in the file's own unit, of which `seconds` is the length if it is one of time.
class NumberAxis {
  example = "Place, or from..to";

  constructor({ unit, seconds }, step) {
    Object.assign(this, { unit, seconds, decimals: Math.max(Math.ceil(-Math.log10(step) - 1e-9), 0) });
  }

  toPlot(x) {
    return x;
  }

  fromPlot(x) {
    return x;
  }

  layout() {
    return { hoverformat: this.decimals > 6 ? ".7~s" : `.${this.decimals}f` };
  }

  spelled(x) {
    return `${Number(x.toFixed(Math.min(this.decimals, 100)))} ${this.unit}`.trim();
  }

  // One place or two. What cannot be read gives NaN.
  places(text, near) {
    return text.replaceAll("−", "-").split(this.between()).map((part) => this.place(part.trim().replace(",", "."), near));
  }

  between() {
    return /\s+to\s+|\.\.|–|(?<=[^\se-])\s*-/;
  }

  place(text) {
    const parts = text.replace(/^-/, "").split(":");
    if (parts.length > 1) {
      const seconds = parts.reduce((sum, part) => 60 * sum + (part ? Number(part) : NaN), 0);
      const hoursAndMinutes = parts.length === 2 && this.seconds >= 3600;
      return ((text[0] === "-" ? -1 : 1) * seconds * (hoursAndMinutes ? 60 : 1)) / (this.seconds || NaN);
    }
    const [, number, rest] = text.match(/^([-+]?[\d.]+(?:e[-+]?\d+)?)\s*(.*)$/) ?? [];
    return number * PREFIXES[this.unit && rest?.endsWith(this.unit) ? rest.slice(0, -this.unit.length) : rest];
  }
}

class ClockAxis extends NumberAxis {
  example = "h:mm:ss, or from..to";

  layout([from, to], most) {
    const step = CLOCK_STEPS.find((each) => (to - from) / each <= most) ?? (to - from) / most;
    const tickvals = [];
    for (let count = Math.ceil(from / step); count * step <= to; count++) tickvals.push(count * step);
    const ticktext = tickvals.map((at) => clock(at, Math.max(Math.ceil(-Math.log10(step) - 1e-9), 0)));
    return { ...super.layout(), tickvals, ticktext, title: { text: "time (h:mm:ss)" } };
  }

  spelled(x) {
    return clock(x);
  }
}

// Seconds after `start`. Dates are shown as the file has them, whatever the reader's time zone.
class DateAxis extends NumberAxis {
  constructor(axis, step) {
    super(axis, step);
    this.start = Date.parse(`${axis.start}Z`) / 1000;
    this.example = this.spelled(0).slice(0, 16);
  }

  toPlot(x) {
    if (x === null) return null;
    const ticks = Math.round((this.start + x) * 1e4); // Plotly's dates have four decimals
    const whole = Math.floor(ticks / 1e4);
    return `${new Date(whole * 1000).toISOString().slice(0, 19).replace("T", " ")}.${String(ticks - whole * 1e4).padStart(4, "0")}`;
  }

  fromPlot(text) {
    const [day, time = "0"] = text.split(/[ T]+/);
    const seconds = time.split(":").reduce((sum, part, i) => sum + part * 60 ** (2 - i), 0);
    return /^\d{4}-\d\d/.test(day) ? Date.parse(day) / 1000 + seconds - this.start : NaN;
  }

  layout() {
    return { type: "date", hoverformat: `%Y-%m-%d %H:%M:%S${this.decimals ? ".%4f" : ""}` };
  }

  spelled(x) {
    return this.toPlot(x).slice(0, 19);
  }

  between() {
    return /\s+(?:to|-)\s+|\.\.|–/;
  }

  // A time alone is on the day that is in view.
  place(text, near) {
    return this.fromPlot(/^\d\d?:/.test(text) ? `${this.spelled(near).slice(0, 10)} ${text}` : text);
  }
}

function axisFor(described, [from, to], step) {
  const long = described.unit === "s" && to - from >= CLOCK_FROM;
  return new (described.start ? DateAxis : long ? ClockAxis : NumberAxis)(described, step);
}
