"""Programs that pip cannot supply, installed once from conda-forge into the user's cache."""

import asyncio
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs

from modsel.errors import ModselError

_PRINT_VARIABLES = "import json, os; print(); print(json.dumps(dict(os.environ)))"


def environment(name: str, specs: Sequence[str], *, remedy: str) -> dict[str, str]:
    """Return the process variables of an activated environment, installing it on first use.

    Parameters
    ----------
    name : str
        What the environment holds, for messages and for the name of its folder.
    specs : sequence of str
        Pinned conda packages, such as ``"quarto==1.9.38"``. Other pins get another folder.
    remedy : str
        What the user can do if the installation fails.

    Returns
    -------
    dict
        To pass as ``env=`` to a subprocess. Its ``PATH`` starts with the environment's programs
        and ``CONDA_PREFIX`` is its folder.
    """
    pins = hashlib.sha256(" ".join(sorted(specs)).encode()).hexdigest()[:10]
    prefix = platformdirs.user_cache_path("modsel") / "programs" / f"{name.lower()}-{pins}"
    # Packages record their own location, so the folder cannot be built aside and renamed.
    # An interrupted installation lacks this file, and the next one completes it.
    complete = prefix / "modsel-installed"
    if not complete.exists():
        print(f"Installing {name} from conda-forge into {prefix} (once).", file=sys.stderr)
        try:
            # In a thread of its own, because a notebook already runs an event loop.
            with ThreadPoolExecutor(1) as pool:
                pool.submit(asyncio.run, _install(specs, prefix)).result()
        except Exception as error:  # rattler's exceptions share no narrower base
            reason = " ".join(str(error).split())[:200]
            raise ModselError(
                f"{name} could not be installed from conda-forge ({reason}). {remedy}"
            ) from error
        complete.touch()
    return _activated(prefix)


async def _install(specs: Sequence[str], prefix: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)


def _activated(prefix: Path) -> dict[str, str]:
    """Run the packages' activation scripts, and read back the variables that they set."""
    from rattler.shell import ActivationVariables, Shell, activate

    if os.name == "nt":
        shell, runner, name, python = Shell.cmd_exe, ["cmd", "/c"], "run.bat", "%MODSEL_PYTHON%"
    else:
        shell, runner, name, python = Shell.bash, ["bash"], "run.sh", "$MODSEL_PYTHON"
    activation = activate(prefix, ActivationVariables(), shell).script
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, name)
        script.write_text(f'{activation}\n"{python}" -I -c "{_PRINT_VARIABLES}"\n')
        printed = subprocess.check_output(
            [*runner, str(script)], env=os.environ | {"MODSEL_PYTHON": sys.executable}, text=True
        )
    return json.loads(printed.splitlines()[-1])
