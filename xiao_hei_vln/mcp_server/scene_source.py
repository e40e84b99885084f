"""Follows the saves of a running node."""

import threading
from pathlib import Path

from xiao_hei_vln.api import Scene, load_scene
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.graph.serialization import load_graph
from xiao_hei_vln.persistence.node_saves import list_runs


class SceneSource:
    """The newest save at `path`: a graph, a run directory, or a directory of run directories.

    `baseline` is the graph at `baseline_path`, or else the first that was loaded.
    """

    def __init__(self, path: Path, baseline_path: Path | None = None) -> None:
        self._path, self._lock = path.expanduser(), threading.Lock()
        self._version: tuple[Path, int, int] | None = None
        self.baseline = load_graph(baseline_path.expanduser()) if baseline_path else None
        # A directory may still be waiting for the node's first save.
        if not self._path.is_dir() or self._list_saves():
            self.load_newest_scene()

    def load_newest_scene(self) -> Scene:
        """Return the newest scene, loading it if its file has changed. Raises UserError if none."""
        with self._lock:
            status = (graph_path := self.find_newest_save()).stat()
            if (version := (graph_path, status.st_mtime_ns, status.st_ino)) != self._version:
                self._scene, self._version = load_scene(graph_path), version
                self.baseline = self.baseline or self._scene.graph
            return self._scene

    def find_newest_save(self) -> Path:
        """Return the path of the newest graph. Raises UserError if there is none."""
        if not (paths := self._list_saves()):
            raise UserError(f"there is no saved graph at {self._path}")
        return paths[0]

    def _list_saves(self) -> list[Path]:
        """Return the graphs since the last reset that are not empty, newest first."""
        if paths := [path for path in (self._path, self._path / "graph.json") if path.is_file()]:
            return paths
        for directory, info in list_runs(self._path).items():
            if (directory / "graph.json").is_file() and not (info and info.is_empty):
                paths.append(directory / "graph.json")
            if info and info.follows_reset:
                break
        return paths
