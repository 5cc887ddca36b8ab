// Between samples, places on the axis, and times as people write them.
const CLOCK_FROM = 600; // seconds: a longer record reads better as h:mm:ss
const CLOCK_STEPS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800]
  .concat([1, 2, 6, 12, 24, 120, 720, 8760].map((hours) => 3600 * hours));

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

function clockTicks([from, to], most) {
  const step = CLOCK_STEPS.find((each) => (to - from) / each <= most) ?? (to - from) / most;
  const tickvals = [];
  for (let count = Math.ceil(from / step); count * step <= to; count++) tickvals.push(count * step);
  return { tickvals, ticktext: tickvals.map((at) => clock(at, Math.max(Math.ceil(-Math.log10(step) - 1e-9), 0))) };
}

// A number, m:ss or h:mm:ss. Anything else gives NaN.
function parsePlace(text) {
  const parts = text.trim().replace(",", ".").split(":");
  return parts.reduce((sum, part) => 60 * sum + (part ? Number(part) : NaN), 0);
}
