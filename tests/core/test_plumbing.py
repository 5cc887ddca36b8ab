import json
import subprocess
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import stillwave as sw
from stillwave.core import progress
from stillwave.core.atomic import atomic_write
from stillwave.core.parallel import in_threads
from stillwave.core.state import State


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (target := tmp_path / "a.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(target) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.txt", "old")]


def test_format_1_opens(tmp_path):
    header = json.dumps({"version": 1, "kind": "thing", "settings": {"taps": 3}})
    np.savez(tmp_path / "old.npz", stillwave=np.array(header), weights=np.arange(3.0))
    state = State.load(tmp_path / "old.npz", "thing")
    assert (state.settings, state.arrays["weights"].tolist()) == ({"taps": 3}, [0, 1, 2])


def test_newer_damaged_and_pickled_files_are_refused(tmp_path):
    np.savez(tmp_path / "new.npz", stillwave=np.array(json.dumps({"version": 99})))
    np.savez(tmp_path / "pickled.npz", stillwave=np.array([{}], object))
    State("thing", {}, {"w": np.ones(999)}).save(tmp_path / "whole")
    (tmp_path / "cut").write_bytes((tmp_path / "whole").read_bytes()[:-50])
    for name, message in {
        "new.npz": "newer",
        "pickled.npz": "damaged",
        "cut": "damaged",
        "whole": "not a other",
    }.items():
        with pytest.raises(sw.InputError, match=message):
            State.load(tmp_path / name, "other")


def test_threads_keep_order_pass_errors_on_and_restore_blas():
    assert in_threads(lambda i: in_threads(lambda j: i * j, range(3)), range(3)) == [[0, 0, 0], [0, 1, 2], [0, 2, 4]]
    before = threadpool_info()
    with pytest.raises(ZeroDivisionError):
        in_threads(lambda i: 1 / i, [2, 1, 0])
    assert threadpool_info() == before


def test_progress_of_nested_parts():
    heard = []
    with progress.listening(lambda task, done: heard.append(done)), progress.part(1, 2), progress.part(1, 4):
        progress.report("work", 0.5)
    assert heard == [0.5 + 0.5 * (0.25 + 0.125)]


def test_every_public_name_exists():
    assert all(getattr(sw, name) is not None for name in sw.__all__)


def test_a_blas_that_is_first_used_later_is_held_to_one_thread_too():
    program = (
        "from stillwave.core.parallel import serial_blas\nfrom threadpoolctl import threadpool_info\n"
        "with serial_blas:\n    import scipy.linalg\n"
        "    print(*{pool['num_threads'] for pool in threadpool_info() if pool['user_api'] == 'blas'})"
    )
    assert set(subprocess.check_output([sys.executable, "-c", program], text=True).split()) <= {"1"}
