"""Runs jobs in local processes or on a Dask cluster, and gives each outcome as it comes."""

import logging
import multiprocessing
import os
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace

from stillwave.cli import terminal
from stillwave.cli.job import FileOutcome, Job, attempt, failure
from stillwave.core.errors import InputError
from stillwave.core.parallel import thread_count

Finished = Iterator[tuple[Job, FileOutcome]]

_DIED = "the process that worked on it died, probably for lack of memory; run it on its own, or on a larger machine"
_CONNECT_SECONDS = 10


def in_processes(jobs: Sequence[Job], count: int) -> Finished:
    if count == 1 or len(jobs) < 2:
        yield from ((job, attempt(job)) for job in jobs)
        return
    waiting = list(jobs)
    while waiting:
        yield from _until_one_dies(waiting, min(count, len(waiting)))
        # Any of the files under way may be the one that killed its process, so each gets one to itself.
        suspects, waiting = waiting[:count], waiting[count:]
        for suspect in suspects:
            yield from list(_until_one_dies([suspect], 1, again=True)) or [(suspect, failure(suspect.source, _DIED))]


def _until_one_dies(waiting: list[Job], count: int, again: bool = False) -> Finished:
    """Jobs leave `waiting` as they end."""
    threads = max(thread_count() // count, 1)
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _prepare_process)
    try:
        sent = {
            pool.submit(_in_process, replace(job, overwrite=True) if again else job, threads): job for job in waiting
        }
        for future in as_completed(sent):
            if not isinstance(future.exception(), BrokenProcessPool):
                waiting.remove(sent[future])
                yield sent[future], future.result()
    except BrokenProcessPool:
        return
    finally:
        for process in set(multiprocessing.active_children()) - others:
            process.terminate()
        pool.shutdown(cancel_futures=True)


def _prepare_process() -> None:
    terminal.spare_the_collector()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C, and then terminates its processes


def _in_process(job: Job, threads: int) -> FileOutcome:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a half-written file is cleared away
    try:
        return attempt(job, threads)
    except KeyboardInterrupt:
        os._exit(1)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def on_cluster(jobs: Sequence[Job], address: str) -> Finished:
    if not jobs:
        return
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask; in a clone of Stillwave, run pip install '.[cluster]'") from None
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
            except Exception as error:
                killed = isinstance(error, distributed.KilledWorker)
                outcome = failure(job.source, _DIED if killed else f"the cluster lost it ({error!r}); run it again")
            yield job, outcome


def _portable(job: Job) -> Job:
    """With paths that hold in any working folder. It may overwrite, as a lost worker's job runs a second time."""
    paths = {name: path.absolute() for name in ("source", "target", "page") if (path := getattr(job, name))}
    return replace(job, overwrite=True, **paths)


def _on_worker(job: Job) -> FileOutcome:
    return attempt(job, threads=1)  # a worker runs one job on each of its threads
