import pytest

import modsel as ms
from modsel.data.saving import save, saving


def test_a_file_is_replaced_only_on_request(tmp_path):
    path = tmp_path / "a.txt"
    save(path, "é")
    with pytest.raises(ms.ModselError, match="already exists"):
        save(path, "second")
    assert path.read_bytes() == "é".encode()
    save(path, b"third", overwrite=True)
    assert path.read_text() == "third"


def test_a_failure_leaves_nothing_behind(tmp_path):
    with pytest.raises(KeyboardInterrupt), saving(tmp_path / "a.txt") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    path = tmp_path / "a.txt"
    with pytest.raises(ms.ModselError, match="already exists"), saving(path) as draft:
        draft.write_text("ours")
        path.write_text("theirs")
    assert path.read_text() == "theirs"


@pytest.mark.parametrize(("name", "cause"), [(".", "is a folder"), ("no/a.txt", "no folder")])
def test_impossible_targets(tmp_path, name, cause):
    with pytest.raises(ms.ModselError, match=cause):
        save(tmp_path / name, "", overwrite=True)
