// Figures follow the style sheet, and so the dark theme. On a touch screen they leave swipes to the page.
const CONFIG = { responsive: true, displaylogo: false, doubleClick: "reset", modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]] };
// The page itself undoes a zoom in time, for all panels at once.
const IN_TIME = { doubleClick: false, modeBarButtons: [["zoom2d", "pan2d", "toImage"]] };
const TOUCH = matchMedia("(pointer: coarse)").matches;
let dragmode = TOUCH ? false : "zoom";

function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

function show(element, { data, layout }, config = {}) {
  // Marks come and go with the view, so what the user has hidden is remembered by name.
  element.visible = { ...element.visible, ...Object.fromEntries((element.data ?? []).map((trace) => [trace.name, trace.visible])) };
  const traces = data.map((trace) => {
    const color = (element.closest(".panel") && !trace.marker && !trace.legendgroup && colour(trace.name)) || trace.line.color;
    return { ...trace, line: { ...trace.line, color }, fillcolor: trace.fillcolor ?? color, visible: element.visible[trace.name] };
  });
  const themed = {
    paper_bgcolor: colour("page"),
    plot_bgcolor: colour("page"),
    font: { ...layout.font, color: colour("text") },
    hovermode: "x unified",
    dragmode,
  };
  return Plotly.react(element, traces, { ...structuredClone(layout), ...themed }, { ...CONFIG, ...config, displayModeBar: !TOUCH && "hover" });
}
