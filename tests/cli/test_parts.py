"""A long file is cleaned a few channels at a time, to the same result."""

import json
from pathlib import Path

import numpy as np
import pytest

import stillwave as sw
from stillwave.cli import denoise


@pytest.mark.parametrize("suffix", [".edf", ".wav", ".hea", ".h5", ".csv"])
def test_parts_give_what_the_whole_gives(suffix, stillwave, tone, monkeypatch):
    rows = 0.2 * tone + 0.02 * np.random.default_rng(0).normal(size=(5, len(tone)))
    rows[1], rows[2, 700:710] = np.arange(len(tone)) % 400 < 9, np.nan
    sw.write(f"in{suffix}", sw.Recording([sw.Channel(str(5 - i), row, 100) for i, row in enumerate(rows)]))
    whole = json.loads(stillwave(f"denoise in{suffix} -o whole --method smooth --json").out)
    monkeypatch.setattr(denoise, "_PART", 2 * len(tone))
    parted = json.loads(stillwave(f"denoise in{suffix} -o parted --method smooth --json").out)
    for key in ("summary", "figures", "settings"):
        assert parted[key] == whole[key]
    assert ["a few at a time" in note for note in set(parted["notes"]) ^ set(whole["notes"])] == [True]
    first, second = ([channel.samples for channel in sw.read(each["output"]).channels] for each in (whole, parted))
    np.testing.assert_array_equal(first, second)
    assert "a few at a time" not in stillwave(f"denoise in{suffix} --together --strength 0").out


@pytest.mark.parametrize("size", [1, 3])
def test_an_eeg_in_parts_has_the_bad_channels_and_movements_of_the_whole(size, stillwave, monkeypatch):
    rows = np.random.default_rng(0).normal(size=(7, 6000))
    rows[:2] *= 20  # two of the first three, so that those alone would blame the third
    rows[:5, 3000:3300] *= 30
    sw.write("in.npz", sw.Recording([sw.Channel(f"E{i}", row, 100) for i, row in enumerate(rows)]))
    whole = json.loads(stillwave("denoise in.npz --kind eeg -o whole --events whole.csv --json").out)
    monkeypatch.setattr(denoise, "_PART", size * 6000)
    parted = json.loads(stillwave("denoise in.npz --kind eeg -o parted --events parted.csv --json").out)
    assert any(note.startswith("E0, E1: This may be a bad channel") for note in whole["notes"])
    assert ["a few at a time" in note for note in set(parted["notes"]) ^ set(whole["notes"])] == [True]
    assert "doubtful" in Path("whole.csv").read_text() == Path("parted.csv").read_text()
