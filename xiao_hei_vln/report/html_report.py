"""Renders `report.html`, a self-contained 3D viewer that works offline."""

import base64
import gzip
import json
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import jinja2

from xiao_hei_vln.files import DATA_DIRECTORY
from xiao_hei_vln.graph.snapshot import Snapshot
from xiao_hei_vln.report.data_uri import encode_data_uri
from xiao_hei_vln.report.viewer_data import MAX_OBJECT_COUNT, build_viewer_data

_DECK_SCRIPT = "pydeck/nbextension/static/index.js"  # defines the globals `deck` and `luma`


def render_template(template_name: str, **context: Any) -> str:
    """Render the packaged Jinja template `template_name` with `context`, escaping HTML."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(DATA_DIRECTORY),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["format_vector"] = lambda values, separator: separator.join(
        f"{value:.2f}" for value in values
    )
    return environment.get_template(template_name).render(**context)


def render_report_page(
    snapshot: Snapshot, title: str, planned_path: Sequence[Sequence[float]] = ()
) -> str:
    """Return the HTML of the 3D viewer for `snapshot`, with deck.gl and all data embedded."""
    scene = build_viewer_data(snapshot, planned_path)
    scene_json = json.dumps(scene, separators=(",", ":"), default=float)  # for NumPy scalars
    deck_path = Path(str(distribution("pydeck").locate_file(_DECK_SCRIPT)))  # importing it is slow
    return render_template(
        "report.html.j2",
        title=title,
        graph=snapshot.graph,
        max_object_count=MAX_OBJECT_COUNT,
        has_grid=scene["grid"] is not None,
        has_cutaway=len(snapshot.trajectory) > 0 and len(snapshot.points) > 0,
        scene=base64.b64encode(gzip.compress(scene_json.encode(), 3, mtime=0)).decode(),
        deck_source=deck_path.read_text(encoding="utf-8"),
        module_uris={
            path.stem: encode_data_uri("text/javascript;charset=utf-8", path.read_bytes())
            for path in sorted((DATA_DIRECTORY / "viewer").glob("*.js"))
        },
    )
