"""Runs jobs in local processes or on a Dask cluster.

A pool is lost whole when one of its processes dies. So each has one process, and a crash takes one file only.
"""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from pathlib import Path

from stillwave.cli import terminal
from stillwave.cli.job import FileOutcome, Job, failure
from stillwave.core import progress
from stillwave.core.errors import InputError
from stillwave.core.parallel import limit_threads, thread_count
from stillwave.io.formats import optional

_LOST = "the process that worked on it was lost twice ({}); the file is damaged, or needs more memory than there is"
_CONNECT_SECONDS = 10

_idle: list[ProcessPoolExecutor] = []
"""Kept for the next job, as starting a process takes longer than a short job."""


def run_apart(jobs: Sequence[Job], count: int, scheduler: str | None) -> dict[Path, FileOutcome]:
    """The outcome for each source, from `count` processes here or from the workers of a `scheduler`."""
    outcomes, lost = dict[Path, FileOutcome](), {}
    for at_once in (count, 1):  # with the memory to itself, a job whose process died may succeed
        if not (waiting := [job for job in jobs if job.source not in outcomes]):
            break
        threads = 1 if scheduler else max(thread_count() // min(at_once, len(waiting)), 1)
        with _cluster(scheduler) if scheduler else _here(at_once) as executor:
            sent = {executor.submit(_isolated, job, Path.cwd(), threads, job is jobs[0]): job.source for job in waiting}
            for future in as_completed(sent):
                try:
                    outcomes[sent[future]] = future.result()
                except InputError:
                    raise
                except Exception as error:
                    lost[sent[future]] = failure(sent[future], _LOST.format(type(error).__name__))
                progress.report("Files", len(outcomes) / len(jobs))
    return lost | outcomes


@contextmanager
def _here(count: int) -> Iterator[Executor]:
    with ThreadPoolExecutor(count) as threads:
        try:
            yield threads
        except BaseException:
            threads.shutdown(wait=False, cancel_futures=True)
            for process in multiprocessing.active_children():
                process.terminate()
            threads.shutdown()
            _end_idle()
            raise


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    distributed = optional("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address} ({error}); check the address") from None
    with client:
        if not client.nthreads():
            logging.getLogger("stillwave").info("Waiting for a worker to join the scheduler at %s.", address)
        yield client.get_executor(pure=False)
        client.run(_end_idle, on_error="ignore")  # a worker could not exit before they do


def _isolated(job: Job, folder: Path, threads: int, speaks: bool) -> FileOutcome:
    """`_attempt` in a process that does nothing else meanwhile."""
    multiprocessing.current_process().daemon = False  # Dask's workers are daemons, which may start no process
    try:
        pool = _idle.pop()
    except IndexError:
        pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _set_up_process)
    if error := (attempt := pool.submit(_attempt, job, folder, threads, speaks)).exception():
        pool.shutdown()
        raise error
    _idle.append(pool)
    return attempt.result()


def _end_idle() -> None:
    """It waits, since Python prints a traceback for a pool that is still closing when it exits."""
    while _idle:
        _idle.pop().shutdown()


def _set_up_process() -> None:
    """The parent answers Ctrl-C, and then terminates this process. If it is killed instead, this one ends too."""

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
    terminal.spare_the_collector()


def _attempt(job: Job, folder: Path, threads: int, speaks: bool) -> FileOutcome:
    """A bad option stops the batch. Any other failure is this file's outcome. One job `speaks` for all that compile."""
    try:
        with terminal.attached(logging.INFO if speaks else logging.WARNING), limit_threads(threads):
            job.task.check()
            try:
                if not all(path.is_absolute() for path in (job.source, *job.outputs)):
                    os.chdir(folder)  # the user's own, which a cluster need not have otherwise
                return job.run()
            except Exception as error:
                return failure(job.source, terminal.explain(error).removeprefix(f"{job.source}: "))
    except KeyboardInterrupt:  # terminated, and what was half written is cleared away
        os._exit(1)
