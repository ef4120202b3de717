"""A real Dask cluster on loopback, and ways to look into its workers."""

import contextlib
import os
import signal
from unittest import mock

import distributed

from rldecon import Plan
from rldecon.dask import _folders, _worker_plan


@contextlib.contextmanager
def two_workers(folder):
    with (
        # Dask sets OMP_NUM_THREADS here, for its workers to inherit.
        mock.patch.dict(os.environ),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=folder,
            env={"TMPDIR": str(folder)},
            memory_limit=None,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def note_plans():
    """Run on a worker: it notes the engine of each plan that it makes from now on."""
    made = _worker_plan.__dict__.setdefault("made", [])
    made.clear()

    def noted(*arguments, **options):
        plan = Plan(*arguments, **options)
        made.append(plan.engine)
        return plan

    _worker_plan.Plan = noted


def noted_plans():
    return _worker_plan.made


def die_in_frame(count, grave):
    """Run on each worker: SIGKILL ends the first one to reach its `count`th frame, partway in."""
    run, calls = Plan.run, []

    def die_once(*_):
        with contextlib.suppress(FileExistsError):
            grave.mkdir()
            os.kill(os.getpid(), signal.SIGKILL)

    def doomed(plan, *arguments, **options):
        calls.append(None)
        if len(calls) < count:
            return run(plan, *arguments, **options)
        Plan.run = run
        return run(plan, *arguments, progress=die_once, **options)

    Plan.run = doomed


def die_in_shard(grave):
    """The same for a job on files, which ends once it has solved two frames of a shard."""
    run_job = _folders.run_job

    def die_once(done, _):
        with contextlib.suppress(FileExistsError):
            if done >= 2:
                grave.mkdir()
                os.kill(os.getpid(), signal.SIGKILL)
        return True

    _folders.run_job = lambda *arguments, **options: run_job(*arguments, die_once, **options)
