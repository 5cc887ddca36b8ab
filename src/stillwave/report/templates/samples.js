// Each zoom redraws from the stored samples, so a figure never holds more than a few thousand points.
const BINS = 1200;
const MOST_POINTS = 5000;
const GAP = -32768;

function unpack({ step, middle, counts }) {
  const text = atob(counts);
  const values = new Float64Array(text.length / 2);
  for (let i = 0; i < values.length; i++) {
    const count = ((text.charCodeAt(2 * i) | (text.charCodeAt(2 * i + 1) << 8)) << 16) >> 16;
    values[i] = count === GAP ? NaN : middle + step * count;
  }
  return values;
}

function unpackSpans(differences) {
  const spans = [];
  for (let [i, at] = [0, 0]; i < differences.length; i += 2) spans.push([(at += differences[i]), (at += differences[i + 1])]);
  return spans;
}

// `xOf` places an index of `values`.
function line(values, first, last, xOf) {
  const y = Array.from(values.subarray(first, last), (value) => (Number.isNaN(value) ? null : value));
  return { x: y.map((_, i) => xOf(first + i)), y, fill: "none", hoverinfo: "all" };
}

// The area between the least and the greatest of each bin. A line through them would show shapes that are not there.
function band(values, first, last, xOf) {
  const width = 2 * Math.ceil((last - first) / BINS / 2);
  const outline = [];
  let [upper, lower] = [[], []];
  const close = () => {
    if (upper.length) outline.push(...upper, ...lower.reverse(), upper[0], [null, null]);
    [upper, lower] = [[], []];
  };
  for (let start = first; start < last; start += width) {
    const stop = Math.min(start + width, last);
    let [low, high] = [Infinity, -Infinity];
    for (let i = start; i < stop; i++) {
      if (values[i] < low) low = values[i];
      if (values[i] > high) high = values[i];
    }
    if (low > high) close();
    else for (const x of [xOf(start), xOf(stop)]) upper.push([x, high]), lower.push([x, low]);
  }
  close();
  return { x: outline.map(([x]) => x), y: outline.map(([, y]) => y), fill: "toself", hoverinfo: "skip" };
}
