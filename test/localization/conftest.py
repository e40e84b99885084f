import pytest

from xiao_hei_vln.sensors.alignment import AlignmentMonitor


@pytest.fixture(autouse=True)
def _skip_alignment_check(monkeypatch):
    """The check of the camera's mount is a quarter of these tests' time, and has its own tests."""
    monkeypatch.setattr(AlignmentMonitor, "add_record", lambda *_: None)
