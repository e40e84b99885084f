"""Writes a survey's objects as a GeoPackage and a CSV file, in the input's CRS and units."""

import csv
import math
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from xiao_hei_vln.survey.coordinate_system import get_unit_name
from xiao_hei_vln.survey.las_reader import SurveyInput
from xiao_hei_vln.survey.object_assembly import SurveyObject

GEOPACKAGE_FILE_NAME, CSV_FILE_NAME = "objects.gpkg", "objects.csv"
_COMMON_FIELDS = ("id", "label", "score", "x", "y", "z", "height")
_UNIT_FIELDS = ("horizontal_unit", "vertical_unit")
_PLATE_FIELDS = ("plate_bottom", "plate_width", "plate_height", "facing")
# The geometry type and the additional fields of each label's layer.
_LAYERS = {
    "tree": ("Polygon", ("stem_diameter", "area")),
    "building": ("MultiPolygon", ("area",)),
    "pole": ("Point", ("stem_diameter",)),
    "sign": ("Point", ("stem_diameter", *_PLATE_FIELDS)),
    "delineator": ("Point", ("stem_diameter",)),
    "guardrail": ("LineString", ("length",)),
}
_CSV_FIELDS = (*_COMMON_FIELDS, "stem_diameter", "area", "length", *_PLATE_FIELDS, *_UNIT_FIELDS)
_DTYPE_BY_FIELD = {"id": np.int32} | dict.fromkeys(("label", *_UNIT_FIELDS), object)


def write_inventory(
    objects: Sequence[SurveyObject], survey_input: SurveyInput, directory: Path
) -> None:
    """Write `objects` to both files in `directory`, in descending order of score."""
    objects = sorted(objects, key=lambda survey_object: -survey_object.node.score)
    rows = [_build_row(survey_object, survey_input) for survey_object in objects]
    geometries = shapely.transform(
        np.array([survey_object.geometry for survey_object in objects], object),
        lambda xy: xy / survey_input.meters_per_unit[:2],
    )
    with (directory / CSV_FILE_NAME).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, (*_CSV_FIELDS, "WKT"))
        writer.writeheader()
        for row, text in zip(rows, shapely.to_wkt(geometries, 3), strict=True):
            writer.writerow(row | {"WKT": text})

    crs, labels = survey_input.coordinate_system.horizontal_crs, [row["label"] for row in rows]
    # A constant timestamp makes the file reproducible, so an identical rerun needs no backup.
    pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": "2000-01-01T00:00:00.000Z"})
    for label, (geometry_type, layer_fields) in _LAYERS.items():
        indices = [index for index, row_label in enumerate(labels) if row_label == label]
        fields = [*_COMMON_FIELDS, *layer_fields, *_UNIT_FIELDS]
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "'crs' was not provided")  # the run reports it
                pyogrio.raw.write(
                    directory / GEOPACKAGE_FILE_NAME,
                    shapely.to_wkb(geometries[indices]),
                    [
                        np.array([rows[n].get(f) for n in indices], _DTYPE_BY_FIELD.get(f, float))
                        for f in fields
                    ],
                    fields,
                    layer=label,
                    geometry_type=geometry_type,
                    crs=crs.to_wkt() if crs else None,
                    promote_to_multi=geometry_type.startswith("Multi"),
                    dataset_options={"VERSION": "1.2"},  # GDAL before 3.7 warns about 1.4
                )
        except (DataLayerError, DataSourceError) as error:
            raise OSError(str(error)) from error


def _build_row(survey_object: SurveyObject, survey_input: SurveyInput) -> dict[str, object]:
    """Return the attributes of `survey_object`. Lengths are true lengths, in the input's units."""
    node, stem, geometry = survey_object.node, survey_object.stem, survey_object.geometry
    xy_unit, z_unit = unit_lengths = survey_input.coordinate_system.unit_lengths or (1.0, 1.0)
    position = np.append(survey_object.position, node.box.bottom) / survey_input.meters_per_unit
    values = dict(zip("xyz", position, strict=True), height=node.size[2] / z_unit)
    if geometry.area:
        values["area"] = geometry.area / xy_unit**2
    elif geometry.length:
        values["length"] = geometry.length / xy_unit
    if stem:
        values["stem_diameter"] = stem.diameter / xy_unit
    if stem and (plate := stem.plate):
        values["plate_bottom"] = plate.bottom_height / z_unit
        values["plate_width"] = plate.width / xy_unit
        values["plate_height"] = plate.height / z_unit
        values["facing"] = (90 - math.degrees(plate.normal_yaw)) % 360
    return {
        "id": node.id,
        "label": node.label,
        "score": node.score,
        **{name: round(float(value), 3) for name, value in values.items()},
        **dict(zip(_UNIT_FIELDS, map(get_unit_name, unit_lengths), strict=True)),
    }
