import pytest

from modsel.publishing import freeze


@pytest.mark.parametrize("name", ["package/fit.py", "package/hills.csv", "references/lm.json"])
def test_the_software_digest_follows_code_data_and_reference_outputs(tmp_path, monkeypatch, name):
    for setting, folder in [("PACKAGE", "package"), ("REFERENCE_OUTPUTS", "references")]:
        (tmp_path / folder / "__pycache__").mkdir(parents=True)
        monkeypatch.setattr(freeze, setting, tmp_path / folder)
    (tmp_path / name).write_text("1")
    before = freeze.software_digest()
    (tmp_path / "package" / "__pycache__" / "fit.pyc").write_text("compiled")
    assert freeze.software_digest() == before
    (tmp_path / name).write_text("2")
    assert freeze.software_digest() != before
