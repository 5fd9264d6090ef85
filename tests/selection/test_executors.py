"""Other processes give the same answers as this one, even if a worker dies midway."""

import multiprocessing
import os
import signal
from concurrent.futures import Executor, ProcessPoolExecutor

import pytest
from polars.testing import assert_frame_equal

import modsel as ms
from survey import survey

DATA = survey(400)
FORMULA = "hit ~ a + b + c + d + e + g + f"
JOBS = {
    "dredge": lambda fit, **how: ms.dredge(fit, **how).table,
    "subsets": lambda fit, **how: ms.best_subsets(fit, top=3, **how).table,
    "loo": lambda fit, **how: ms.cross_validate(fit, "loo", **how).predictions,
    "selection": lambda fit, **how: ms.cross_validate(fit, 3, select="step", **how).predictions,
    "spline": lambda fit, **how: ms.cross_validate(fit.update("~ ns(sin(a), 2)"), **how).table,
    "stability": lambda fit, **how: ms.stability(fit, 20, max_terms=1, **how).coefficients,
}


@pytest.fixture(scope="module")
def fit():
    return ms.glm(FORMULA, DATA, family="binomial")


@pytest.fixture(scope="module")
def client(unavailable):
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        unavailable("Dask is not installed")
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    cluster = LocalCluster(**settings, dashboard_address="127.0.0.1:0", silence_logs=50)
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize("name", JOBS)
def test_dask_and_a_process_pool(fit, client, processes, name):
    local = JOBS[name](fit)
    for executor in (client.get_executor(), processes):
        assert_frame_equal(JOBS[name](fit, executor=executor), local, rel_tol=1e-10)


class Saboteur(Executor):
    """Kills the worker of the test's own cluster that first takes up the second task."""

    def __init__(self, executor, witness):
        self.executor, self.witness, self.tasks = executor, witness, 0

    def submit(self, function, *arguments):
        self.tasks += 1
        fatal, witness = self.tasks == 2, self.witness

        def run(*arguments):
            if fatal and not witness.exists():
                witness.write_text(str(os.getpid()))
                os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
            return function(*arguments)

        return self.executor.submit(run, *arguments)


@pytest.mark.parametrize(("name", "rows"), [("dredge", 40_000), ("loo", 400), ("stability", 400)])
def test_a_worker_killed_midway(fit, client, tmp_path, name, rows):
    fit, witness = fit.update(data=survey(rows)), tmp_path / "killed"
    table = JOBS[name](fit, executor=Saboteur(client.get_executor(), witness))
    assert_frame_equal(table, JOBS[name](fit), rel_tol=1e-10)
    assert int(witness.read_text()) not in client.run(os.getpid).values()
