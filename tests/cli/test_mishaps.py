"""Batches under crashes, kills and rivals, at home and on a cluster. The task is light, so processes start fast."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest

import stillwave as sw
from stillwave.cli import terminal, workers
from stillwave.core.atomic import atomic_write, sweep

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")

PROGRAM = """
import os, signal, sys, time
from pathlib import Path

from stillwave.cli.verb import Treated, Verb
from stillwave.core.atomic import Draft
from stillwave.data.results import Result


class Copy(Verb):
    def apply(self, recording, target):
        mishap = recording.details["sources"][0].with_suffix(".mishap")
        if mishap.exists():
            exec(mishap.read_text(), globals() | {"mishap": mishap})
        return Treated(recording, Result(ok=True, notes=(), method="copy", settings={}), [{}])


def start(**options):
    return Copy(**{"inputs": ["in"], "output": "out", "json": True} | options).run(["copy"])
"""
CRASH = "os.kill(os.getpid(), signal.SIGKILL)"
HANG = "Draft.publish = lambda draft: ({}, mishap.unlink(), time.sleep(100))"
NAMES = [f"{i}_clean.npy" for i in range(4)]


def wait_for(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.02)
    raise TimeoutError


def outputs():
    return sorted(path.name for path in Path("out").iterdir() if path.suffix != ".jsonl")


@pytest.fixture
def start(tmp_path, monkeypatch, tone):
    """Runs `Copy` on four files. A file NAME.mishap holds what happens in the process that works on NAME."""
    monkeypatch.chdir(tmp_path)
    Path("copying.py").write_text(PROGRAM)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(workers, "_idle", [])  # the others cannot import this task
    Path("in").mkdir()
    for i in range(4):
        np.save(f"in/{i}.npy", tone)
    yield __import__("copying").start
    for pool in workers._idle:
        pool.shutdown()


def start_apart(**keywords):
    program = "import copying, sys; sys.exit(copying.start(jobs=2))"
    return subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.DEVNULL, **keywords)


def local_cluster(**keywords):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    return distributed.LocalCluster(protocol="tcp://", processes=False, **local, **keywords)


@pytest.mark.parametrize("where", ["one core", "a worker with threads"])
def test_a_file_that_kills_its_process_fails_alone(where, start):
    Path("in/1.mishap").write_text(CRASH)
    Path("in/2.mishap").write_text(f"mishap.unlink(); {CRASH}")
    with ExitStack() as stack:
        cluster = where != "one core" and stack.enter_context(local_cluster(n_workers=1, threads_per_worker=2))
        assert start(scheduler=cluster and cluster.scheduler_address) == 2
    assert outputs() == [NAMES[0], *NAMES[2:]]


def test_a_cluster_replaces_nothing_unasked(start, tone):
    sw.write("a.npz", sw.Recording([sw.Channel("a", tone, 100)]))
    Path("r.dat").write_text("unrelated")
    with local_cluster(n_workers=1, threads_per_worker=1) as cluster, pytest.raises(sw.InputError, match="--force"):
        start(inputs=["a.npz"], output="r.hea", scheduler=cluster.scheduler_address)
    assert (Path("r.dat").read_text(), Path("r.hea").exists()) == ("unrelated", False)


def test_a_cluster_finishes_the_work_of_a_worker_that_is_killed(start):
    Path("in/1.mishap").write_text(HANG.format("draft._move(), os.kill(os.getppid(), signal.SIGKILL)"))
    with ExitStack() as stack:
        cluster = stack.enter_context(local_cluster(n_workers=0))
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--nthreads", "1"]
        command += ["--host", "127.0.0.1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        workers = [subprocess.Popen(command, cwd="in", env=environment, stderr=subprocess.DEVNULL) for _ in range(2)]
        for worker in workers:
            stack.callback(stack.enter_context(worker).kill)
        assert start(scheduler=cluster.scheduler_address) == 0
        assert [worker.poll() for worker in workers].count(-signal.SIGKILL) == 1
    assert outputs() == NAMES


def has_ended(process):
    """A process reads as a zombie while its other threads still hold its locks."""
    try:
        return process.status() == "zombie" and process.num_threads() <= 1
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(("whom", "before_the_kill"), [("the parent", "None"), ("all", "draft._move()")])
def test_a_rerun_after_a_kill_finishes_the_job(whom, before_the_kill, start):
    Path("in/1.mishap").write_text(HANG.format(before_the_kill))
    with start_apart() as process:
        wait_for(lambda: not Path("in/1.mishap").exists())
        process.send_signal(signal.SIGSTOP)
        children = psutil.Process(process.pid).children()
        for each in [*children * (whom == "all"), process]:
            each.kill()
    wait_for(lambda: all(map(has_ended, children)))
    assert any(name.startswith(".stillwave-") for name in outputs()) == (whom == "all")
    assert (start(), outputs()) == (0, NAMES)


def test_two_runs_on_one_folder_both_succeed(start):
    waiting = "mishap.unlink()\nwhile not Path('go').exists(): time.sleep(0.01)"
    Path("in/0.mishap").write_text(waiting)
    with start_apart() as rival:
        wait_for(lambda: not Path("in/0.mishap").exists())
        status = start()
        Path("go").touch()
    assert (status, rival.returncode, outputs()) == (0, 0, NAMES)


def test_a_sweep_spares_a_write_in_progress(tmp_path):
    (tmp_path / ".stillwave-left").mkdir()
    with atomic_write(tmp_path / "a.txt") as scratch:
        scratch.write_text("whole")
        sweep(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.txt", "whole")]


def test_ctrl_c_leaves_whole_files_only_and_a_rerun_goes_on(stillwave):
    Path("in").mkdir()
    np.save("in/0.npy", np.random.default_rng(0).normal(size=2000))
    for i in range(1, 200):
        Path(f"in/{i}.npy").hardlink_to("in/0.npy")
    line = "denoise in -o out --strength 0 --jobs 2"
    command = [sys.executable, "-m", "stillwave", *line.split()]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # tests that run in the background ignore it
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0, preexec_fn=heed) as process:
        wait_for(lambda: any(Path().glob("out/*.npy")))
        os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate()[1]
    assert (process.returncode, "stopped" in errors, "Traceback" in errors) == (130, True, False)
    assert all(Path("out", name).read_bytes() == Path("in/0.npy").read_bytes() for name in outputs())
    assert (stillwave(line).status, len(outputs())) == (0, 200)


def test_what_processes_say_is_printed_once(start, capfd):
    for i in range(4):
        Path(f"in/{i}.mishap").write_text("import logging; logging.getLogger('stillwave').info('Compiling, say.')")
    with terminal.attached():
        start(jobs=2)
    assert capfd.readouterr().err.count("Compiling, say.") == 1
