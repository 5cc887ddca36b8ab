import os
import subprocess
import sys

import numpy as np
import pytest
from numba.core import config

import stillwave as sw
from stillwave.core.compiled import kernel


def double(x):
    return 2 * x


def flip_a_byte(content):
    middle = content.index(b"ELF") + 100 if b"ELF" in content else len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 255]) + content[middle + 1 :]


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [("nbi", lambda content: b""), ("nbi", flip_a_byte), ("nbc", lambda content: content[:99]), ("nbc", flip_a_byte)],
)
def test_a_damaged_cache_heals(suffix, damage, tmp_path, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    kernel(double)(1)
    [file] = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    again, healed = kernel(double), kernel(double)
    assert (again(21), len(again.stats.cache_hits), healed(21), len(healed.stats.cache_hits)) == (42, 0, 42, 1)


PROGRAM = """
import sys
import numpy as np
from stillwave.core.compiled import kernel

@kernel
def double(x):
    return 2 * x

@kernel
def energy(x):
    return x @ x

print(double(1), "numba.np.linalg" in sys.modules, int(energy(np.ones(8))))
"""


def test_stored_code_loads_the_compiler_only_if_it_needs_to(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    said = [subprocess.check_output([sys.executable, tmp_path / "program.py"], text=True).split() for _ in range(2)]
    assert said == [["2", "True", "8"], ["2", "False", "8"]]


def test_a_command_runs_uncompiled(tmp_path):
    clean = np.sin(np.arange(400) / 25)
    np.save(tmp_path / "in.npy", sw.signals.add_noise(clean, 10))
    command = [sys.executable, "-m", "stillwave", "denoise", tmp_path / "in.npy", "--method", "tv"]
    subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True, capture_output=True)
    assert sw.metrics.snr(clean, np.load(tmp_path / "in_clean.npy")) > 13
