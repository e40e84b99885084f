"""Draws each listed object's best crop with its outcome: true, duplicate, misnamed or false."""

import io
from collections.abc import Mapping

from PIL import Image, ImageDraw, ImageOps

from xiao_hei_vln.evaluation.metrics import SceneMatching

COLUMN_COUNT = 10
CROP_SIZE_PX = 150
CELL_SIZE_PX = (156, 192)
COLOR_BY_OUTCOME = {"true": "green", "duplicate": "blue", "misnamed": "darkorange", "false": "red"}


def draw_contact_sheet(
    matching: SceneMatching, crops_by_id: Mapping[int, tuple[bytes, ...]]
) -> Image.Image:
    """Return the sheet of the scored objects of `matching`, by outcome and descending score."""
    entries = sorted(
        zip(matching.outcomes, matching.objects, strict=True),
        key=lambda entry: (list(COLOR_BY_OUTCOME).index(entry[0]), -entry[1].score),
    )
    (width, height), row_count = CELL_SIZE_PX, max(-(-len(entries) // COLUMN_COUNT), 1)
    sheet = Image.new("RGB", (COLUMN_COUNT * width, row_count * height), "white")
    for index, (outcome, scene_object) in enumerate(entries):
        left, top = index % COLUMN_COUNT * width, index // COLUMN_COUNT * height
        crop = Image.open(io.BytesIO(crops_by_id[scene_object.id][0]))
        sheet.paste(ImageOps.contain(crop, (CROP_SIZE_PX, CROP_SIZE_PX)), (left, top))
        size = " x ".join(f"{side:.2f}" for side in scene_object.size)
        details = f"id {scene_object.id}, score {scene_object.score:.2f}"
        text = f"{outcome}: {scene_object.label}\n{details}\n{size}"
        position = (left, top + CROP_SIZE_PX)
        ImageDraw.Draw(sheet).text(position, text, COLOR_BY_OUTCOME[outcome], spacing=2)
    return sheet
