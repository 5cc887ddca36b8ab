import io
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from stillwave.cli import main


@dataclass
class Ran:
    status: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()


class Trickle(io.BytesIO):
    """A pipe that hands over a few bytes at a time."""

    def __init__(self, content, size):
        super().__init__(content)
        self.size = size

    def read1(self, size=-1):
        return super().read1(min(size, self.size))


@pytest.fixture
def stillwave(tmp_path, monkeypatch, capsysbinary):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, stdin=b"", piece=2**20):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Trickle(stdin, piece)))
        status = main(line.split() if isinstance(line, str) else line)
        out, err = capsysbinary.readouterr()
        return Ran(status, out, err.decode())

    return run


@pytest.fixture
def tone():
    return np.sin(np.arange(1500) / 25)


@pytest.fixture
def noisy(tmp_path, tone):
    """Writes a table of two noisy tones at 100 Hz, with event codes and a text column."""

    def write(name, seed=0):
        a, b = (tone + 0.3 * np.random.default_rng(seed).normal(size=(2, len(tone)))).round(4)
        marker = (np.arange(len(tone)) % 400 == 7).astype(int)
        table = pd.DataFrame({"time (s)": np.arange(len(tone)) / 100, "a": a, "b": b, "marker": marker, "tag": "x"})
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        table.to_csv(tmp_path / name, index=False)
        return table

    return write
