"""A long file is cleaned a few channels at a time, to the same result."""

import json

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
