import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import stillwave as sw

QUICK = "--method smooth --no-spikes"


def statuses(ran):
    return {Path(outcome["input"]).name: outcome["status"] for outcome in json.loads(ran.out)}


def wait_for(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.02)
    raise TimeoutError


@pytest.fixture
def archive(noisy, tmp_path):
    for seed, name in enumerate(["a.csv", "b.csv", "deep/c.csv"]):
        noisy(f"in/{name}", seed)
    (tmp_path / "in/bad.csv").write_text("no numbers here\n")


@pytest.mark.usefixtures("archive")
def test_one_bad_file_stops_no_other(stillwave):
    ran = stillwave(f"denoise in -o out {QUICK} --report out/all.html")
    assert (ran.status, "1 of 4 files failed" in ran.err) == (2, True)
    assert "no table of numbers" in next(line for line in ran.out.splitlines() if "bad.csv" in line)
    assert sorted(map(str, Path("out").rglob("*.csv"))) == [
        "out/a_clean.csv",
        "out/b_clean.csv",
        "out/deep/c_clean.csv",
    ]
    assert 'href="./deep/c_clean.csv.html"' in Path("out/all.html").read_text()
    assert Path("out/deep/c_clean.csv.html").exists()
    assert "3 skipped" in stillwave(f"denoise in -o out {QUICK} --report out/all.html").out


@pytest.mark.usefixtures("archive")
@pytest.mark.parametrize("where", ["in", "in -o in/out", "in/**/*.csv", "in/**/*.csv -o in/out"])
def test_a_rerun_does_only_what_changed(where, stillwave, noisy):
    line = f"denoise {where} {QUICK} --json"
    stillwave(line)
    noisy("in/b.csv", seed=9)
    assert statuses(stillwave(line)) == {"a.csv": "skipped", "b.csv": "done", "bad.csv": "failed", "c.csv": "skipped"}
    assert list(statuses(stillwave(f"{line} --strength 0.5")).values()).count("done") == 3


@pytest.mark.usefixtures("archive")
def test_a_file_that_the_user_made_or_edited_is_not_replaced(stillwave, noisy):
    noisy("in/a_clean.csv", seed=5)
    own = Path("in/a_clean.csv").read_bytes()
    stillwave("denoise in --strength 0 --force")
    Path("in/b_clean.csv").write_text("edited")
    found = statuses(stillwave(f"denoise in {QUICK} --json"))
    assert (found["a.csv"], found["a_clean.csv"], found["b.csv"]) == ("failed", "skipped", "failed")
    assert (Path("in/a_clean.csv").read_bytes(), Path("in/b_clean.csv").read_text()) == (own, "edited")


def test_a_record_is_one_input_and_two_inputs_never_share_an_output(stillwave, tone):
    Path("in").mkdir()
    recording = sw.Recording([sw.Channel("a", tone / 2, 8000)])
    for name in ("record.hea", "take.flac"):
        sw.write(f"in/{name}", recording)
    pytest.importorskip("soundfile").write("in/take.ogg", tone / 2, 8000)
    found = statuses(stillwave("denoise in -o out --strength 0 --json"))
    assert found == {"record.hea": "done", "take.flac": "done", "take.ogg": "failed"}


@pytest.mark.usefixtures("archive")
def test_processes_give_what_one_gives_even_if_one_is_killed(stillwave):
    psutil = pytest.importorskip("psutil")
    stillwave(f"denoise in -o one {QUICK}")

    def workers():
        return [child for child in psutil.Process().children() if "spawn_main" in " ".join(child.cmdline())]

    def kill_one():
        wait_for(lambda: len(workers()) == 2)
        workers()[0].kill()

    killer = threading.Thread(target=kill_one)
    killer.start()
    found = statuses(stillwave(f"denoise in/a.csv in/b.csv -o two {QUICK} --jobs 2 --json"))
    killer.join()
    assert found == {"a.csv": "done", "b.csv": "done"}
    assert all(Path("one", path.name).read_bytes() == path.read_bytes() for path in Path("two").glob("*.csv"))


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
def test_ctrl_c_leaves_whole_files_only(tmp_path):
    (tmp_path / "in").mkdir()
    samples = np.random.default_rng(0).normal(size=20_000)
    np.savetxt(tmp_path / "in/0.txt", samples)
    for i in range(1, 200):
        (tmp_path / f"in/{i}.txt").hardlink_to(tmp_path / "in/0.txt")
    command = [sys.executable, "-m", "stillwave", "denoise", "in", "-o", "out", "--strength", "0", "--jobs", "2"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        wait_for(lambda: any(tmp_path.glob("out/*.txt")))
        os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate()[1]
    assert (process.returncode, "stopped" in errors, "Traceback" in errors) == (130, True, False)
    left = [path for path in (tmp_path / "out").iterdir() if path.suffix != ".jsonl"]
    assert all(path.read_bytes() == (tmp_path / "in/0.txt").read_bytes() for path in left)


def test_a_cluster_finishes_the_work_of_a_worker_that_is_killed(stillwave, noisy, tmp_path):
    distributed = pytest.importorskip("distributed")
    for i in range(24):
        noisy(f"in/{i}.csv", i)
    stillwave(f"denoise in -o here {QUICK}")
    with ExitStack() as stack:
        local = {
            "host": "127.0.0.1",
            "dashboard_address": None,
            "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
        }
        cluster = stack.enter_context(distributed.LocalCluster(n_workers=0, protocol="tcp://", **local))
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--nthreads", "1"]
        command += ["--host", "127.0.0.1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = []
        for _ in range(2):
            workers.append(
                stack.enter_context(subprocess.Popen(command, cwd=tmp_path / "in", stderr=subprocess.DEVNULL))
            )
            stack.callback(workers[-1].kill)
        wait_for(lambda: len(cluster.scheduler.workers) == 2)
        done_at_kill = []

        def kill_one():
            wait_for(lambda: any(Path("there").glob("*.csv")))
            workers[0].kill()
            done_at_kill.append(len(list(Path("there").glob("*.csv"))))

        killer = threading.Thread(target=kill_one)
        killer.start()
        ran = stillwave(f"denoise in -o there {QUICK} --json --scheduler {cluster.scheduler_address}")
        killer.join()
    assert (ran.status, set(statuses(ran).values()), done_at_kill[0] < 24) == (0, {"done"}, True)
    assert all(Path("there", path.name).read_bytes() == path.read_bytes() for path in Path("here").glob("*.csv"))
