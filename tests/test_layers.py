"""No two modules import each other, and a first fit loads nothing that it does not need.

`make lint` holds the layers themselves, by the contracts in pyproject.toml.
"""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp
import pytest


def test_no_modules_import_each_other_even_inside_functions_or_for_types():
    graph = grimp.build_graph("modsel", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 100


def modules_after(code):
    program = f"import sys, modsel as ms; {code}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


def test_importing_loads_no_heavy_library():
    assert not modules_after("pass") & {"numpy", "polars", "scipy"}


def test_a_first_fit_loads_only_what_it_needs():
    loaded = modules_after("ms.lm('time ~ dist', ms.dataset('hills')).tidy()")
    unwanted = {
        "matplotlib",
        "modsel.models.candidates",
        "pandas",
        "pooch",
        "scipy.linalg",
        "scipy.stats",
        "statsmodels",
        "tqdm",
    }
    assert not loaded & unwanted


@pytest.mark.parametrize(("family", "simulates"), [("gaussian", False), ("poisson", True)])
def test_select_loads_random_numbers_only_to_simulate(tmp_path, family, simulates):
    (path := tmp_path / "plots.csv").write_text(
        "y,x\n" + "".join(f"{i * i % 7},{i % 5}\n" for i in range(40))
    )
    arguments = ["select", str(path), "y ~ x", "--family", family]
    loaded = modules_after(f"from modsel.cli import main; main({arguments}, standalone_mode=False)")
    assert ("numpy.random" in loaded) == simulates


def test_loading_leaves_the_garbage_collector_as_it_was():
    check = "import gc; {}; before = gc.isenabled(), gc.get_freeze_count() > 0; ms.lm; "
    check += "assert before == (gc.isenabled(), gc.get_freeze_count() > 0)"
    for setting in ("pass", "gc.disable()", "gc.freeze()"):
        assert "modsel.models.fit" in modules_after(check.format(setting))


def test_the_parts_of_numpy_that_are_put_off_still_load_when_they_are_used():
    start = "ms.lm; import scipy.special"
    assert "numpy.f2py.rules" not in modules_after(start)
    used = "from numpy.testing import assert_equal; import numpy as np; np.f2py.get_include()"
    assert {"numpy.f2py.rules", "numpy.testing.overrides"} <= modules_after(f"{start}; {used}")


def test_a_submodule_of_a_part_that_is_put_off_runs_once():
    code = "ms.lm; from numpy.polynomial.polynomial import Polynomial; import numpy as np; "
    assert "numpy.polynomial" in modules_after(
        code + "assert np.polynomial.Polynomial is Polynomial"
    )


def test_several_threads_can_be_the_first_to_use_a_part_that_is_put_off():
    code = "ms.lm; import numpy as np; from concurrent.futures import ThreadPoolExecutor; "
    code += "sys.setswitchinterval(1e-5); "
    code += "list(ThreadPoolExecutor(4).map(lambda _: np.polynomial.Polynomial, range(4)))"
    assert "numpy.polynomial" in modules_after(code)


def test_a_part_that_is_put_off_can_be_changed_and_sent_to_a_worker():
    code = "ms.lm; import pickle; from numpy import fft; fft.mark = 1; "
    code += "assert pickle.loads(pickle.dumps(fft)).mark == 1; "
    code += "del fft.mark; assert 'mark' not in dir(fft)"
    assert "numpy.fft" in modules_after(code)
