import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.vision.detectors import yolo_world
from xiao_hei_vln.vision.frontend import VisionFrontend
from xiao_hei_vln.vision.weights import resolve_release_file


class ReleaseRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested_paths.append(self.path)
        self.send_response(403 if "world" in self.path else 200)
        self.send_header("Content-Length", "99" if "short" in self.path else "7")
        self.end_headers()
        self.wfile.write(b"weights")


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), ReleaseRequestHandler) as http_server:
        http_server.requested_paths, http_server.url = (
            [],
            f"http://127.0.0.1:{http_server.server_port}",
        )
        threading.Thread(target=http_server.serve_forever, args=(0.01,), daemon=True).start()
        yield http_server
        http_server.shutdown()


def test_download_is_cached_and_partial_download_is_discarded(server, tmp_path):
    for _ in range(2):
        assert (
            resolve_release_file(
                f"{server.url}/a.pt", tmp_path, configured_path="", setting_name="s"
            ).read_bytes()
            == b"weights"
        )
    assert server.requested_paths == ["/a.pt"]
    with pytest.raises(UserError, match="92 bytes missing"):
        resolve_release_file(
            f"{server.url}/short.pt", tmp_path, configured_path="", setting_name="s"
        )
    assert [path.name for path in tmp_path.iterdir()] == ["a.pt"]


def test_forbidden_download_suggests_owl_vit_without_automatic_fallback(
    server, tmp_path, monkeypatch
):
    monkeypatch.setattr(yolo_world, "RELEASE_URL", server.url)
    with pytest.raises(UserError, match=r"403.*detector\.weights.*--detector owl-vit"):
        VisionFrontend(
            Config().with_overrides({"models.cache": str(tmp_path), "models.device": "cpu"})
        )
    assert server.requested_paths == ["/yolov8s-worldv2.pt"]
