import os
import subprocess
import sys

import numba
import numpy as np
from numba.core import config, event

import stillwave as sw
from stillwave.core.compiled import _CompileNotice, kernel


def double(x):
    return 2 * x


def test_compiled_code_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    kernel(double)(1)
    again = kernel(double)
    assert (again(21), len(again.stats.cache_hits)) == (42, 1)


def test_a_kernel_runs_where_nothing_can_be_kept():
    assert kernel(eval("lambda x: 2 * x"))(21) == 42


def test_a_users_own_function_without_a_module_still_compiles():
    function = eval("lambda x: 2 * x", {})
    assert function.__module__ is None
    event.register("numba:compile", notice := _CompileNotice())
    assert numba.njit(function)(21) == 42
    event.unregister("numba:compile", notice)
    assert not notice.said


def test_a_command_runs_uncompiled(tmp_path):
    clean = np.sin(np.arange(400) / 25)
    np.save(tmp_path / "in.npy", sw.signals.add_noise(clean, 10))
    command = [sys.executable, "-m", "stillwave", "denoise", tmp_path / "in.npy", "--method", "tv"]
    subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True, capture_output=True)
    assert sw.metrics.snr(clean, np.load(tmp_path / "in_clean.npy")) > 13
