"""Runs jobs in local processes or on a Dask cluster, and gives each outcome as it comes.

A pool is lost whole when one of its processes dies. So each has one process, and a crash takes one file only.
"""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path

from stillwave.cli import terminal
from stillwave.cli.job import FileOutcome, Job, failure, run
from stillwave.core.errors import InputError
from stillwave.core.parallel import limit_threads, thread_count
from stillwave.io.formats import optional

Finished = Generator[tuple[Job, FileOutcome], None, None]

_DIED = "the process that worked on it died twice; the file is damaged, or needs more memory than there is"
_CONNECT_SECONDS = 10

_idle: list[ProcessPoolExecutor] = []
"""Kept for the next job, as starting a process takes longer than a short job."""


def in_processes(jobs: Sequence[Job], count: int) -> Finished:
    if not (count := min(count, len(jobs))):
        return
    with ThreadPoolExecutor(count) as threads:
        try:
            sent = {
                threads.submit(_isolated, job, max(thread_count() // count, 1), job is jobs[0]): job for job in jobs
            }
            yield from ((sent[future], outcome) for future in as_completed(sent) if (outcome := future.result()))
        except BaseException:
            threads.shutdown(wait=False, cancel_futures=True)
            for process in multiprocessing.active_children():
                process.terminate()
            threads.shutdown()
            _end_idle()
            raise
    for future, job in sent.items():
        if not future.result():  # with the memory to itself, it may succeed
            yield job, _isolated(job, thread_count()) or failure(job.source, _DIED)


def _isolated(job: Job, threads: int, speaks: bool = False) -> FileOutcome | None:
    """The outcome from another process, or None if that died."""
    try:
        pool = _idle.pop()
    except IndexError:
        pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _set_up_process)
    try:
        outcome = pool.submit(_attempt, job, Path.cwd(), threads, speaks).result()
    except BrokenExecutor:
        pool.shutdown()
        return None
    _idle.append(pool)
    return outcome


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
    os.chdir(folder)
    try:
        with terminal.attached(logging.INFO if speaks else logging.WARNING), limit_threads(threads):
            job.task.check()
            try:
                return run(job)
            except Exception as error:
                return failure(job.source, terminal.explain(error).removeprefix(f"{job.source}: "))
    except KeyboardInterrupt:  # terminated, and what was half written is cleared away
        os._exit(1)


def on_cluster(jobs: Sequence[Job], address: str) -> Finished:
    if not jobs:
        return
    distributed = optional("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address} ({error}); check the address") from None
    with client:
        if not client.nthreads():
            logging.getLogger("stillwave").info("Waiting for a worker to join the scheduler at %s.", address)
        futures = client.map(_on_worker, [_portable(job) for job in jobs], pure=False)
        sent = dict(zip(futures, jobs, strict=True))
        for future in distributed.as_completed(futures, loop=client.loop):
            job = sent[future]
            try:
                outcome = replace(future.result(), input=str(job.source))
            except InputError:
                raise
            except Exception as error:
                outcome = failure(job.source, f"the cluster lost it ({error!r}); run it again")
            yield job, outcome
        client.run(_end_idle, on_error="ignore")  # a worker could not exit before they do


def _portable(job: Job) -> Job:
    """With paths that hold in any working folder."""
    paths = {name: path.absolute() for name in ("source", "target", "page", "events") if (path := getattr(job, name))}
    return replace(job, claim=job.claim and replace(job.claim, output=paths["target"]), **paths)


def _on_worker(job: Job) -> FileOutcome:
    multiprocessing.current_process().daemon = False  # Dask's workers are daemons, which may start no process
    return _isolated(job, 1) or _isolated(job, 1) or failure(job.source, _DIED)
