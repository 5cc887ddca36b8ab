"""Plotly figures, as plain dicts that both `plot` and the page use."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.results import Result
from stillwave.report.numbers import envelope, spectrum
from stillwave.report.panels import Panel, drawn, panels

Figure = dict[str, Any]

# The page takes its colours from the style sheet, by these names.
_COLOURS = {
    "before": "#a9b0ba",
    "after": "#0b63b6",
    "removed": "#c8551b",
    "source": "#0b7a5c",
    "baseline": "#0b7a5c",
    "input": "#5c6572",
    "reference": "#7a4fc4",
}
_EDGE = {"name": "95% band", "legendgroup": "95% band", "line": {"width": 0}, "hoverinfo": "skip"}
_STYLES: dict[str, dict[str, Any]] = {
    "removed": {"yaxis": "y2"},
    "lower": {**_EDGE, "showlegend": False},
    "upper": {**_EDGE, "fill": "tonexty", "fillcolor": "rgba(47, 134, 214, 0.3)"},
}
_PATHS = ("#8a63d2", "#17a078", "#c29008", "#d0508a", "#2b93b3", "#7da02b", "#b07a55", "#7d8795")
_FEW_TAPS = 32
_MOST_POINTS, _MOST_VECTOR_POINTS = 1_500_000, 20_000
_AXIS = {"gridcolor": "rgba(128, 136, 148, 0.18)", "zeroline": False, "automargin": True, "exponentformat": "SI"}


def _line(name: str, /, x: Any = (), y: Any = (), **more: Any) -> dict[str, Any]:
    line = {"color": _COLOURS.get(name), "width": 1.2 if name == "after" else 1}
    return {"type": "scatter", "mode": "lines", "name": name, "x": x, "y": y, "line": line, **more}


def _axis(title: str = "", **more: Any) -> dict[str, Any]:
    # Plotly reads tags in its labels, and a channel's name must stay text.
    return {**_AXIS, "title": {"text": html.escape(title, quote=False), "standoff": 8}, **more}


def _layout(height: int, **more: Any) -> dict[str, Any]:
    return {
        "height": height,
        "margin": {"l": 64, "r": 12, "t": 30, "b": 44},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#2a3038"},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        **more,
    }


def course(panel: Panel) -> Figure:
    """A panel against time, with its traces still empty. What was removed lies under the rest."""
    if panel.removed is None:
        layout = _layout(200, xaxis=_axis(panel.x_title), yaxis=_axis(panel.unit), showlegend=False)
        return {"data": [_line(panel.role)], "layout": layout}
    upper, lower = _axis(panel.unit, domain=[0.32, 1]), _axis("removed", domain=[0, 0.26])
    return {
        "data": [_line(name, **_STYLES.get(name, {})) for name in (*panel.names, *panel.overlays)],
        "layout": _layout(400, xaxis=_axis(panel.x_title, anchor="y2"), yaxis=upper, yaxis2=lower),
    }


def spectra(panel: Panel) -> Figure:
    data = [_line(name, *spectrum(row, panel.fs or 1)) for name, row in panel.traces().items()]
    x = _axis("frequency (Hz)" if panel.fs else "cycles a sample", type="log", dtick=1)
    y = _axis("power density (dB)")
    return {"data": data, "layout": _layout(200 if panel.removed is None else 400, xaxis=x, yaxis=y, showlegend=False)}


def path(result: Any) -> tuple[str, Figure, Figure] | None:
    """What is left out, and the response of the paths that `cancel` found against lag and against frequency."""
    if not hasattr(result, "response") or not result.response.any():
        return None
    taps, gains = (each.reshape(-1, each.shape[-1]) for each in (result.response, abs(result.frequency_response)))
    names = [f"reference {name}" if name.isdecimal() else name for name in result.reference_names]
    if len(taps) > len(names):
        names = [f"{reference} to {each.channel}" for each in result._events for reference in names]
    decibels = 20 * np.log10(np.maximum(gains, 1e-6 * gains.max()))[:, result.frequencies > 0]
    lags, responses = [], []
    for row, gain, name, colour in zip(taps, decibels, names, _PATHS, strict=False):
        style = {"name": html.escape(name, quote=False), "line": {"width": 1.2, "color": colour}}
        (places, values), mode = _reduced(row.real, _MOST_VECTOR_POINTS), "lines" + "+markers" * (len(row) <= _FEW_TAPS)
        lags.append(_line(name, (result.delay + places) / (result.fs or 1), values, mode=mode, **style))
        places, values = _reduced(gain, 4000)
        responses.append(_line(name, result.frequencies[places + 1], values, **style))
    lag, frequency = ("lag (s)", "frequency (Hz)") if result.fs else ("lag (samples)", "cycles per sample")
    return (
        f"Only the first {len(lags)} of {len(taps)} paths are drawn." * (len(taps) > len(lags)),
        {"data": lags, "layout": _layout(260, xaxis=_axis(lag), yaxis=_axis("response"), showlegend=True)},
        {"data": responses, "layout": _layout(260, xaxis=_axis(frequency), yaxis=_axis("gain (dB)"), showlegend=False)},
    )


def _reduced(samples: Array, most: int) -> tuple[Array, Array]:
    """Places and values: all of them, or an envelope of at most `most` points."""
    if len(samples) <= most:
        return np.arange(len(samples)), samples
    width = -(-2 * len(samples) // most)
    return np.arange(0, len(samples), width).repeat(2), envelope(samples, width)


def plot(result: Result, *, without: Sequence[int] = ()) -> Any:
    """A Plotly figure of each channel before and after, what was removed, and their spectra.

    `cancel` adds the references and their paths. `separate` shows the sources, and the channels `without` some.
    A long recording is drawn as its envelope, which keeps every peak.

    Parameters
    ----------
    result : Result
        Of any verb.
    without : list of int
        For `separate`: also draw the channels less these sources.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> figure = sw.plot(sw.denoise(sw.signals.add_noise(sw.signals.ecg(10), 5), 360))
    """
    from plotly import graph_objects

    shown = drawn(every := panels(result, without))
    most = _MOST_POINTS // sum(len(panel.names) + len(panel.overlays) for panel in shown)
    rows = []
    for panel in shown:
        figure = course(panel)
        for trace, (name, row) in zip(figure["data"], (panel.traces() | panel.overlays).items(), strict=True):
            places, values = _reduced(row, most)
            if name in ("lower", "upper") and len(values) < len(row):
                values = values[int(name == "upper") :: 2].repeat(2)
            x, start = panel.x(places), panel.axis and panel.axis.start
            x = np.datetime64(start, "us") + np.rint(1e6 * x).astype("timedelta64[us]") if start else x
            trace.update(x=x, y=values, type="scattergl" if len(values) > _MOST_VECTOR_POINTS else "scatter")
        rows.append((", ".join(filter(None, (panel.name, *panel.remarks))), figure, spectra(panel)))
    if paths := path(result):
        rows.append((f"path from the reference {paths[0]}".strip(), *paths[1:]))
    figure = _stacked(rows)
    if len(shown) < len(every):
        figure["layout"]["title"] = {"text": left_out(len(shown), len(every)), "x": 1, "font": {"size": 12}}
    return graph_objects.Figure(figure)


def left_out(shown: int, every: int) -> str:
    return f"Only {shown} of {every:,} are drawn: channels that changed most, and labelled or removed sources first."


def _stacked(rows: Sequence[tuple[str, Figure, Figure]]) -> Figure:
    """One figure of rows that each have a title, a wide figure and a narrow one."""
    height = sum(wide["layout"]["height"] for _, wide, _ in rows) + 60
    data, layout, top, count, named = [], _layout(height, annotations=[]), 1.0, 0, set()
    for title, *figures in rows:
        share = figures[0]["layout"]["height"] / (height - 60)
        low, high = max(top - share + 50 / height, 0), top - 26 / height
        text = f"<b>{html.escape(title, quote=False)}</b>"
        place = {"x": 0, "y": high, "xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "bottom"}
        layout["annotations"].append({"text": text, "showarrow": False, **place})
        for figure, across in zip(figures, ([0, 0.68], [0.75, 1]), strict=True):
            x = count + 1
            ys = {"y": x, "y2": x + 1} if "yaxis2" in figure["layout"] else {"y": x}
            count += len(ys)
            layout[f"xaxis{x}"] = {**figure["layout"]["xaxis"], "domain": across, "anchor": f"y{count}"}
            for key, y in ys.items():
                axis = figure["layout"][key.replace("y", "yaxis")]
                domain = [low + part * (high - low) for part in axis.get("domain", (0, 1))]
                layout[f"yaxis{y}"] = {**axis, "domain": domain, "anchor": f"x{x}"}
            for trace in figure["data"]:
                listed = trace.get("showlegend", trace["name"] not in named)
                legend = {"legendgroup": trace["name"], "showlegend": listed}
                data.append({**trace, **legend, "xaxis": f"x{x}", "yaxis": f"y{ys[trace.get('yaxis', 'y')]}"})
                named.update([trace["name"]] * listed)
        top -= share
    return {"data": data, "layout": layout}
