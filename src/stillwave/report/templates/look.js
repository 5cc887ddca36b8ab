// Figures follow the style sheet, and so the dark theme. On a touch screen they leave swipes to the page.
const CONFIG = { responsive: true, displaylogo: false, doubleClick: false, modeBarButtons: [["zoom2d", "pan2d", "toImage"]] };
const TOUCH = matchMedia("(pointer: coarse)").matches;
let dragmode = TOUCH ? false : "zoom";

function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

function show(element, { data, layout }) {
  const traces = data.map((trace, i) => {
    const color = (element.closest(".panel") && colour(trace.name)) || trace.line.color;
    return { ...trace, line: { ...trace.line, color }, fillcolor: color, visible: element.data?.[i]?.visible };
  });
  const themed = {
    paper_bgcolor: colour("page"),
    plot_bgcolor: colour("page"),
    font: { ...layout.font, color: colour("text") },
    hovermode: "x unified",
    dragmode,
  };
  return Plotly.react(element, traces, { ...structuredClone(layout), ...themed }, { ...CONFIG, displayModeBar: !TOUCH && "hover" });
}
