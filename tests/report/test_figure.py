"""The figure of `plot`."""

from functools import partial

import numpy as np
import pytest
import scipy.signal

import stillwave as sw
from stillwave.data.containers import unpack
from stillwave.data.recording import Axis
from stillwave.data.results import Cleaned
from stillwave.report.numbers import loadings, spectrum

RNG = np.random.default_rng(0)
FACTS = {"ok": True, "notes": (), "method": "auto", "settings": {}}


@pytest.mark.parametrize(
    ("title", "stamps"),
    [("time (us)", np.linspace(-1, 1, 200)), ("time (s)", 600 + np.arange(200) / 4), ("time (min)", np.arange(200.0))],
)
def test_times_are_the_files_own(title, stamps, tmp_path):
    np.savetxt(
        tmp_path / "log.csv", np.c_[stamps, RNG.normal(size=200)], delimiter=",", header=f"{title},v", comments=""
    )
    figure = sw.plot(sw.denoise(sw.read(tmp_path / "log.csv"), strength=0))
    np.testing.assert_allclose(figure.data[0].x, stamps, atol=1e-9)
    assert figure.layout.xaxis.title.text.replace("µ", "u") == title


@pytest.mark.parametrize("shape", [(300,), (300, 2), (2, 300)])
def test_the_figure_holds_the_result(shape):
    after, removed = RNG.normal(size=(2, *shape))
    after.flat[20] = np.nan
    rows = partial(unpack, fs=10, axis=shape.index(300))
    before, drawn, taken = sw.plot(Cleaned(signal=after, removed=removed, _unpack=rows, **FACTS)).data[:3]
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


def test_an_untitled_axis_is_not_called_time(tmp_path):
    np.savetxt(tmp_path / "in.txt", np.c_[25 + 0.7 * np.arange(300), RNG.normal(size=300)])
    figure = sw.plot(sw.denoise(sw.read(tmp_path / "in.txt"), kind="spectrum", strength=0))
    assert (figure.layout.xaxis.title.text, figure.data[0].x[0]) == ("x", 25)


def test_the_power_density_agrees_with_scipy():
    x = 1e-19 * scipy.signal.lfilter([1], [1, -0.7], RNG.normal(size=200_000))
    frequencies, level = spectrum(x, 250)
    theirs, power = scipy.signal.welch(x, 250, nperseg=4096)
    np.testing.assert_allclose(frequencies, theirs[1:])
    assert np.abs(level - 10 * np.log10(power[1:]))[1:-1].mean() < 0.3


def test_hum_does_not_dwarf_the_other_loadings():
    found = loadings(1e-200 * np.array([[3, -4, 1200], [0, 0, 0]]), ("eyes", None, "hum"))
    np.testing.assert_allclose(found, [[0.6, -0.8, 1], [0, 0, 0]], atol=1e-4)


def test_the_baseline_and_the_error_band_are_drawn():
    at = np.arange(800)
    result = sw.denoise(
        20 + at / 50 + 9 * np.exp(-(((at - 300) / 6) ** 2)) + sw.signals.noise(800) / 4, kind="spectrum", drift=True
    )
    baseline, lower, upper = sw.plot(result).data[3:6]
    np.testing.assert_allclose(baseline.y, 20 + at / 50, atol=0.3)
    np.testing.assert_allclose(
        [lower.y, upper.y], [result.signal - 1.96 * result.error, result.signal + 1.96 * result.error]
    )
