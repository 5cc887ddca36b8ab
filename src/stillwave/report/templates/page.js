// The controls that all panels share.
const VIEW_SAMPLES = 2000; // what "go to" shows, where the view is wider
const data = JSON.parse(document.getElementById("data").textContent);
const panels = [...document.querySelectorAll(".panel")].map((section, i) => new Panel(section, data.panels[i]));
const whole = [Math.min(...panels.map((panel) => panel.extent[0])), Math.max(...panels.map((panel) => panel.extent[1]))];
const sampleStep = Math.min(...panels.map(({ extent, data }) => (extent[1] - extent[0]) / data.length));
let view = whole;

// A view that runs past an end keeps its width.
function zoom([from, to]) {
  const width = Math.min(Math.max(to - from, 4 * sampleStep), whole[1] - whole[0]);
  const start = Math.min(Math.max(from, whole[0]), whole[1] - width);
  view = [start, start + width];
  panels.forEach((panel) => panel.draw());
}

function move(shift, factor) {
  const width = view[1] - view[0];
  const middle = view[0] + width * (0.5 + shift);
  zoom([middle - (factor * width) / 2, middle + (factor * width) / 2]);
}

for (const [id, [shift, factor]] of Object.entries({ earlier: [-0.8, 1], later: [0.8, 1], closer: [0, 1 / 3], wider: [0, 3] })) {
  document.getElementById(id).onclick = () => move(shift, factor);
}
document.getElementById("whole").onclick = () => zoom(whole);

const go = document.getElementById("go");
const { axis } = panels[0];
go.place.placeholder = axis.example;
go.place.oninput = () => go.place.setCustomValidity("");
go.onsubmit = (event) => {
  event.preventDefault();
  const places = axis.places(go.place.value.trim(), (view[0] + view[1]) / 2);
  const [from, to] = [Math.min(...places), Math.max(...places)];
  const margin = from < to ? 0 : Math.min(view[1] - view[0], VIEW_SAMPLES * sampleStep, (whole[1] - whole[0]) / 4) / 2;
  if (places.length <= 2 && whole[0] - sampleStep <= to && from <= whole[1] + sampleStep) return zoom([from - margin, to + margin]);
  go.place.setCustomValidity(`Give a place, or two with "to" between them, within ${whole.map((x) => axis.spelled(x)).join(" to ")}.`);
  go.place.reportValidity();
};

const players = [...document.querySelectorAll("audio")];
players.forEach((player) => (player.onplay = () => players.forEach((other) => other === player || other.pause())));

function redraw() {
  data.path?.forEach((figure, i) => show(document.getElementById(i ? "path-gain" : "path-lag"), figure));
  panels.forEach((panel) => panel.redraw());
}
redraw();
matchMedia("(prefers-color-scheme: dark)").onchange = redraw;

// Later panels are drawn as they come near the screen.
panels.slice(0, 4).forEach((panel) => panel.open());
const watcher = new IntersectionObserver(
  (entries) => entries.forEach((e) => e.isIntersecting && panels.find((panel) => panel.section === e.target).open()),
  { rootMargin: "800px" },
);
panels.forEach((panel) => watcher.observe(panel.section));
addEventListener("beforeprint", () => panels.forEach((panel) => panel.open()));
