"""Other processes give the same answers as this one, even if a worker dies midway."""

import multiprocessing
import os
import signal
from concurrent.futures import Executor, ProcessPoolExecutor

import pytest
from polars.testing import assert_frame_equal

import modsel as ms
from survey import survey

DATA = survey(600)
FORMULA = "hit ~ a + b + c + d + e + h + g + f"
JOBS = {
    "dredge": lambda fit, **how: ms.dredge(fit, **how).table,
    "subsets": lambda fit, **how: ms.best_subsets(fit, top=3, **how).table,
    "loo": lambda fit, **how: ms.cross_validate(fit, "loo", **how).predictions,
    "selection": lambda fit, **how: ms.cross_validate(fit, select="step", **how).predictions,
    "spline": lambda fit, **how: ms.cross_validate(fit.update("~ ns(sin(a), 2)"), **how).table,
    "stability": lambda fit, **how: ms.stability(fit, 60, max_terms=1, **how).coefficients,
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
    """Kills a worker of the test's own cluster as soon as the first task is done."""

    def __init__(self, client):
        self.executor, self.futures, self.left_at_death = client.get_executor(), [], None
        client.wait_for_workers(2)
        self.victim = next(iter(client.run(os.getpid).values()))

    def submit(self, function, *arguments):
        self.futures.append(self.executor.submit(function, *arguments))
        self.futures[-1].add_done_callback(self.strike)
        return self.futures[-1]

    def strike(self, _):
        if self.left_at_death is None:
            self.left_at_death = sum(not future.done() for future in self.futures)
            os.kill(self.victim, getattr(signal, "SIGKILL", signal.SIGTERM))


@pytest.mark.parametrize(
    "job",
    [
        lambda fit, **how: ms.dredge(fit.update(data=survey(60_000)), **how).table,
        lambda fit, **how: ms.cross_validate(fit.update(data=survey(1500)), "loo", **how).table,
        lambda fit, **how: ms.stability(fit, 160, select="step", **how).coefficients,
    ],
    ids=["dredge", "cross_validate", "stability"],
)
def test_a_worker_killed_midway(fit, client, job):
    saboteur = Saboteur(client)
    assert_frame_equal(job(fit, executor=saboteur), job(fit), rel_tol=1e-10)
    assert saboteur.left_at_death > 0
    assert saboteur.victim not in client.run(os.getpid).values()
