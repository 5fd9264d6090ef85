import os

import pytest

from modsel import ModselError, conda_forge


@pytest.mark.skipif(os.name == "nt", reason="the stand-in package has only a shell script")
def test_an_environment_is_installed_once_and_comes_activated(tmp_path, monkeypatch, capsys):
    attempts = []

    async def install(specs, prefix):
        attempts.append(specs)
        scripts = prefix / "etc" / "conda" / "activate.d"
        scripts.mkdir(parents=True, exist_ok=True)
        if len(attempts) == 1:
            raise RuntimeError("connection\nlost")
        (scripts / "tool.sh").write_text('echo hello\nexport TOOL_HOME="$CONDA_PREFIX/share"\n')

    monkeypatch.setattr(conda_forge, "_install", install)
    monkeypatch.setattr(conda_forge.platformdirs, "user_cache_path", lambda name: tmp_path / "a b")

    with pytest.raises(ModselError, match=r"Tool could not .*\(connection lost\)\. Try later\."):
        conda_forge.environment("Tool", ["tool==1"], remedy="Try later.")
    variables = conda_forge.environment("Tool", ["tool==1"], remedy="")
    assert "Installing Tool from conda-forge" in capsys.readouterr().err
    assert variables["TOOL_HOME"] == f"{variables['CONDA_PREFIX']}/share"
    assert variables["PATH"].startswith(f"{variables['CONDA_PREFIX']}/bin")

    assert conda_forge.environment("Tool", ["tool==1"], remedy="") == variables
    assert len(attempts) == 2
    assert capsys.readouterr().err == ""
