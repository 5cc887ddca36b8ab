import json

import numpy as np
import pandas as pd

from stillwave import signals


def test_inspect_gives_the_command_that_takes_wide_spikes_and_pink_noise(stillwave, tmp_path):
    tone = np.sin(np.arange(4000) / 8)
    spiky = tone + 0.05 * signals.noise(len(tone))
    spiky[[900, 901, 902, 903, 2500, 2501, 2502]] += 4
    pd.DataFrame({"spiky": spiky, "pink": signals.add_noise(tone, 5, "pink")}).to_csv(tmp_path / "a.csv", index=False)
    command = json.loads(stillwave("inspect a.csv --json").out)["command"]
    assert "--spikes" in command
    assert "--noise coloured" in command
    assert stillwave(command.removeprefix("stillwave ")).status == 0
    errors = pd.read_csv(tmp_path / "a_clean.csv").sub(tone, axis=0)
    assert errors.spiky.abs().max() < 0.2
    assert errors.pink.std() < 0.25


def test_an_unknown_word_for_the_noise_is_refused_with_the_known_ones(stillwave, noisy):
    noisy("a.csv")
    ran = stillwave("denoise a.csv --noise loud")
    assert ran.status == 2
    assert "white, coloured, bursts, counts" in ran.err
    assert "leave out --noise counts" in stillwave("denoise a.csv --noise counts").err


def test_errors_and_derivatives_are_added_as_columns_and_sigma_is_one(stillwave, tmp_path):
    time = np.arange(1000) / 10
    sigma = np.where(time < 50, 0.1, 0.3)
    height = np.sin(time / 3) + sigma * signals.noise(len(time))
    pd.DataFrame({"time (s)": time, "height (m)": height, "sd": sigma}).to_csv(tmp_path / "a.csv", index=False)
    assert stillwave("denoise a.csv --sigma sd --errors --derivative 1").status == 0
    out = pd.read_csv(tmp_path / "a_clean.csv")
    assert [*out] == ["time (s)", "height (m)", "sd", "height error (m)", "height derivative 1 (m/s)"]
    assert np.allclose(out.sd, sigma)
    assert np.mean(abs(out["height (m)"] - np.sin(time / 3)) < 2 * out["height error (m)"]) > 0.85
    assert out["height error (m)"].mean() < 0.06
    assert np.std(out["height derivative 1 (m/s)"] - np.cos(time / 3) / 3) < 0.05
    assert stillwave("denoise a.csv --sigma 0.2 --channels height --force").out.startswith("Noise 0.2 m, now about")
    assert "there is no channel 'sdd'" in stillwave("denoise a.csv --sigma sdd --force").err
