"""Writes the suggested config and the overlay images without overwriting existing files."""

import itertools
import re
from pathlib import Path

import cv2
import yaml

from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.inspection.bag_analysis import InspectionResult


def write_inspection_files(result: InspectionResult, output_directory: Path) -> list[Path]:
    """Write the files of `result` to `output_directory` and return their paths.

    The config is first, and is omitted if a replay is blocked. Raise UserError if a write fails.
    """
    files = (
        {"config.yaml": _serialize_config(result.config)}
        if result.config and not result.blocking_errors
        else {}
    )
    for topic, overlays in result.overlays.items():
        images = [overlay.render_image() for overlay in overlays]
        stacked_image = cv2.vconcat([image for image in images if image.shape == images[0].shape])
        name = "-".join(re.findall(r"\w+", f"lidar on {topic}"))[:200]
        files[f"{name}.png"] = cv2.imencode(".png", stacked_image)[1].tobytes()
    try:
        return [
            _create_unique_file(output_directory / name, content) for name, content in files.items()
        ]
    except OSError as error:
        raise UserError(
            f"cannot write to {output_directory}: {error.strerror}; set --out"
        ) from error


def _serialize_config(config: Config) -> bytes:
    """Return YAML with all `topics.*` and `camera.*` settings and any other non-default ones."""
    defaults = Config().to_flat_dict()
    settings = {
        name: value
        for name, value in config.to_flat_dict().items()
        if name.startswith(("topics.", "camera.")) or value != defaults[name]
    }
    return yaml.safe_dump(settings, sort_keys=False, default_flow_style=None).encode()


def _create_unique_file(preferred_path: Path, content: bytes) -> Path:
    """Write `content` and return its path, adding -2, -3, ... if a different file exists."""
    preferred_path.parent.mkdir(parents=True, exist_ok=True)
    candidate_paths = (
        preferred_path.with_stem(f"{preferred_path.stem}-{n}") if n > 1 else preferred_path
        for n in itertools.count(1)
    )
    path = next(
        path for path in candidate_paths if not path.exists() or path.read_bytes() == content
    )
    if not path.exists():
        with path.open("xb") as file:
            file.write(content)
    return path
