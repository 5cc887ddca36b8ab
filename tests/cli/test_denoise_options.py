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
