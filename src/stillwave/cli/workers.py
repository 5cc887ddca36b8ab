"""Runs jobs in local processes or on a Dask cluster, and gives each outcome as it comes."""

import logging
import queue
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, suppress
from dataclasses import replace

from stillwave.cli.helper import Died, Helper, borrowed
from stillwave.cli.job import FileOutcome, Job, attempt, failure
from stillwave.core.errors import InputError
from stillwave.core.parallel import thread_count

Finished = Generator[tuple[Job, FileOutcome], None, None]

_DIED = "the process that worked on it died twice; the file is damaged, or needs more memory than there is"
_CONNECT_SECONDS = 10


def in_processes(jobs: Sequence[Job], count: int) -> Finished:
    if not (count := min(count, len(jobs))):
        return
    free, unfinished = queue.SimpleQueue[Helper](), []

    def prepare(helper: Helper) -> None:
        with suppress(Died):
            helper.call(jobs[0].task.check)
        free.put(helper)

    def work(job: Job) -> FileOutcome | None:
        helper = free.get()
        try:
            return _in_helper(helper, job, max(thread_count() // count, 1))
        finally:
            free.put(helper)

    with ThreadPoolExecutor(count) as pool, ExitStack() as stack:  # on an error the helpers stop, and then the pool
        helpers = [stack.enter_context(borrowed()) for _ in range(count)]
        list(pool.map(prepare, helpers))
        sent = {pool.submit(work, job): job for job in jobs}
        for future in as_completed(sent):
            if outcome := future.result():
                yield sent[future], outcome
            else:
                unfinished.append(sent[future])
        for job in unfinished:  # with the memory to itself, it may succeed
            yield job, _in_helper(helpers[0], job, thread_count()) or failure(job.source, _DIED)


def _in_helper(helper: Helper, job: Job, threads: int) -> FileOutcome | None:
    try:
        return helper.call(attempt, job, threads)
    except Died:
        return None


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
                outcome = failure(job.source, f"the cluster lost it ({error!r}); run it again")
            yield job, outcome


def _portable(job: Job) -> Job:
    """With paths that hold in any working folder."""
    paths = {name: path.absolute() for name in ("source", "target", "page", "events") if (path := getattr(job, name))}
    return replace(job, claim=job.claim and replace(job.claim, output=paths["target"]), **paths)


def _on_worker(job: Job) -> FileOutcome:
    with borrowed() as helper:  # a worker runs one job on each of its threads
        return _in_helper(helper, job, 1) or _in_helper(helper, job, 1) or failure(job.source, _DIED)
