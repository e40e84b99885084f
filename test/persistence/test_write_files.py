import pytest

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.persistence.run_directory import write_files


def test_write_files_backs_up_changed_files_and_is_atomic_on_failure(tmp_path):
    assert write_files(tmp_path, {"a": b"1"}, keep_backup=True) is None
    assert write_files(tmp_path, {"a": b"1"}, keep_backup=True) is None
    assert (write_files(tmp_path, {"a": b"2"}, keep_backup=True) / "a").read_bytes() == b"1"
    with pytest.raises(UserError, match="cannot write"):
        write_files(tmp_path, {"a": b"3", "a/b": b"3"}, keep_backup=False)
    assert {path.name for path in tmp_path.iterdir()} == {"a", "earlier-1"}
    assert (tmp_path / "a").read_bytes() == b"2"
