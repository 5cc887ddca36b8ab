"""The figure, and the page in a real browser that can reach no network."""

import base64
import html
import io
import json
import re
import shutil
import subprocess

import numpy as np
import pytest
import scipy.signal
import soundfile

import stillwave as sw
from stillwave import report
from stillwave.cancelling import Cancelled
from stillwave.core.recording import Axis
from stillwave.core.results import Cleaned
from stillwave.report.numbers import spectrum

RNG = np.random.default_rng(0)
HOSTILE = "</script><img src=x onerror='window.hacked=1'><b>"
FACTS = {"ok": True, "notes": (HOSTILE,), "method": "auto", "settings": {"channels": {HOSTILE: {"level": HOSTILE}}}}


def cleaned(after, removed, fs, kind=Cleaned, **more):
    signal, taken = (sw.Recording([sw.Channel(HOSTILE, row, fs, HOSTILE) for row in rows]) for rows in (after, removed))
    return kind(signal=signal, removed=taken, fs=fs, **FACTS, **more)


@pytest.fixture
def browser(tmp_path):
    """Opens a page, runs a script in it and gives what the script returns."""
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")

    def run(page, script):
        listen = "<script>errors = []; addEventListener('error', (event) => errors.push(event.message))</script>"
        probe = f"(async () => {{ const found = await (async () => {{ {script} }})();"
        probe += "document.body.textContent = JSON.stringify({found, errors, hacked: !!window.hacked}) })()"
        start, _, end = page.replace("<title>", f"{listen}<title>", 1).rpartition("</body>")
        (tmp_path / "page.html").write_text(f"{start}<script>{probe}</script></body>{end}", encoding="utf-8")
        offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
        command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={tmp_path}", *offline]
        command += ["--virtual-time-budget=20000", "--dump-dom", (tmp_path / "page.html").as_uri()]
        dom = subprocess.run(command, capture_output=True, check=True, timeout=300).stdout.decode()
        answer = json.loads(html.unescape(re.search(r"(?s)<body>(\{.*\})\s*</body>", dom)[1]))
        assert (answer["errors"], answer["hacked"]) == ([], False)
        return answer["found"]

    return run


def test_a_day_of_ecg_fits_the_page_and_zooms_to_its_samples(browser):
    after = np.tile(sw.signals.ecg(60).astype("f4"), 24 * 60)
    removed = np.tile(RNG.normal(0, 0.05, 60 * 360).astype("f4"), 24 * 60)
    removed[12_345_678] = 9
    page = report.render(cleaned([after] * 2, [removed] * 2, 360), title=HOSTILE, command=HOSTILE)
    assert len(page.encode()) < 15e6
    script = """
        const plot = document.querySelector(".course");
        const peak = Math.max(...plot.data[2].y);
        await Plotly.relayout(plot, {"xaxis.range": [34293.4, 34293.7]});
        const texts = ["h1", "h2", "li", "#command", ".ytitle"].map((name) => document.querySelector(name).textContent);
        return {peak, texts, x: plot.data[0].x, before: plot.data[0].y, after: plot.data[1].y};
    """
    found = browser(page, script)
    samples = np.rint(np.array(found["x"]) * 360).astype(int)
    assert (found["peak"], set(np.diff(samples))) == (pytest.approx(9, abs=1e-3), {1})
    assert 12_345_678 in samples
    np.testing.assert_allclose(found["after"], after[samples], atol=1e-3)
    np.testing.assert_allclose(found["before"], after[samples] + removed[samples], atol=1e-3)
    assert all(HOSTILE in text for text in found["texts"])


def test_cancelled_sound_has_its_path_and_players(browser):
    after, removed = RNG.normal(size=(2, 1, 16_000))
    result = cleaned(after, removed, 8000, Cancelled, response=np.array([0.5, -0.25, 0.125]), delay=8)
    script = """
        const {x, y} = document.getElementById("path-lag").data[0];
        const players = [...document.querySelectorAll("audio")];
        const lines = document.querySelectorAll(".scatterlayer .js-line").length;
        return {x, y, lines, sounds: players.map((audio) => audio.src)};
    """
    found = browser(report.render(result), script)
    assert (found["x"][0], found["y"], found["lines"]) == (0.001, [0.5, -0.25, 0.125], 8)
    heard = [soundfile.read(io.BytesIO(base64.b64decode(address.partition(",")[2])))[0] for address in found["sounds"]]
    for sound, wanted in zip(heard, (after + removed, after, removed), strict=True):
        assert sw.metrics.correlation(sound, wanted[0]) > 0.8


def test_separated_sources_are_drawn_beside_the_rebuilt_channels(browser):
    sources = np.array([np.sin(np.arange(2000) / 7), RNG.laplace(size=2000)])
    result = sw.separate(np.array([[1, 0.5], [0.3, 1]]) @ sources, method="linear")
    script = 'return [...document.querySelectorAll(".course")].map((plot) => plot.data.map((trace) => trace.y))'
    found = browser(report.render(result, without=[1]), script)
    np.testing.assert_allclose([panel[0] for panel in found[:2]], result.sources, atol=1e-3)
    np.testing.assert_allclose([panel[1] for panel in found[2:]], result.without([1]), atol=1e-3)
    assert [trace.name for trace in sw.plot(result).data].count("source") == 4


@pytest.mark.parametrize("shape", [(300,), (300, 2), (2, 300)])
def test_the_figure_holds_the_result(shape):
    after, removed = RNG.normal(size=(2, *shape))
    after.flat[20] = np.nan
    before, drawn, taken = sw.plot(Cleaned(signal=after, removed=removed, fs=10, **FACTS)).data[:3]
    first = np.s_[:] if len(shape) == 1 else np.s_[:, 0] if shape[0] == 300 else 0
    np.testing.assert_array_equal(
        [before.y, drawn.y, taken.y], [(after + removed)[first], after[first], removed[first]]
    )
    np.testing.assert_allclose(drawn.x, np.arange(300) / 10)


def test_a_long_figure_keeps_every_peak():
    after = np.zeros(2_000_000)
    after[1_234_567] = -3
    drawn = sw.plot(Cleaned(signal=after, removed=0 * after, **FACTS)).data[1]
    assert (len(drawn.y) <= 500_000, drawn.y.min(), drawn.x[drawn.y.argmin()]) == (
        True,
        -3,
        pytest.approx(1_234_567, abs=10),
    )


def test_a_spectrum_is_drawn_on_its_own_axis():
    shifts = np.linspace(1500, 100, 300) ** 1.1
    recording = sw.Recording([sw.Channel("counts", RNG.normal(size=300))], axis=Axis("Raman shift", shifts, "1/cm"))
    figure = sw.plot(Cleaned(signal=recording, removed=recording, **FACTS))
    np.testing.assert_array_equal(figure.data[0].x, shifts)
    assert figure.layout.xaxis.title.text == "Raman shift (1/cm)"


def test_the_power_density_agrees_with_scipy():
    x = 1e-19 * scipy.signal.lfilter([1], [1, -0.7], RNG.normal(size=200_000))
    frequencies, level = spectrum(x, 250)
    theirs, power = scipy.signal.welch(x, 250, nperseg=4096)
    np.testing.assert_allclose(frequencies, theirs[1:])
    assert np.abs(level - 10 * np.log10(power[1:]))[1:-1].mean() < 0.3
