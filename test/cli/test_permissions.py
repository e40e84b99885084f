import pytest

from xiao_hei_vln.cli.main import main


@pytest.mark.parametrize("arguments", ["inspect {bag}", "replay {bag} --out {tmp}/run"])
def test_unreadable_directory_is_one_line_and_status_2(tmp_path, monkeypatch, capsys, arguments):
    def refuse_listing(path):  # file modes do not restrict the root user, who runs CI
        raise PermissionError(13, "Permission denied", str(path))

    (bag := tmp_path / "bag").mkdir()
    monkeypatch.setattr(type(bag), "iterdir", refuse_listing)
    assert main(arguments.format(bag=bag, tmp=tmp_path).split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert f"{bag}: Permission denied" in line
