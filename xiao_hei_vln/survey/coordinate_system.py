"""Derives a survey's coordinate reference system (CRS), units and scale from its LAS headers."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import laspy
import numpy as np
import pyproj
from pyproj.crs import CompoundCRS, Datum  # type: ignore[attr-defined]
from pyproj.exceptions import CRSError, ProjError

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.survey.settings import InputSettings

METERS_BY_UNIT_NAME = {"metres": 1.0, "feet": 0.3048, "us-feet": 1200 / 3937}
MAX_UNCORRECTED_SCALE_ERROR = 0.01  # national grids and UTM are within it; Web Mercator is not
_ELLIPSOIDAL_DATUM = "ellipsoidal heights"
# GeoTIFF key ids and codes. GeoTIFF 1.0 names ellipsoids and datums in the vertical CRS key.
_MODEL_TYPE_KEY, _HORIZONTAL_UNIT_KEY = 1024, 3076
_VERTICAL_CRS_KEY, _VERTICAL_UNIT_KEY = 4096, 4099
_GEOGRAPHIC_MODEL, _ELLIPSOID_CODES, _DATUM_CODES = 2, range(5001, 5034), range(5101, 5107)
_METERS_BY_UNIT_CODE = dict(zip((9001, 9002, 9003), METERS_BY_UNIT_NAME.values(), strict=True))


@dataclass(frozen=True)
class CoordinateSystem:
    """The reference system of one file's coordinates. None means unspecified."""

    horizontal_crs: pyproj.CRS | None = None
    vertical_crs: pyproj.CRS | None = None
    vertical_datum: str | None = None
    unit_lengths: tuple[float, float] | None = None  # meters per horizontal and vertical unit

    @property
    def crs(self) -> pyproj.CRS | None:
        """The horizontal CRS, compounded with the vertical CRS if there is one."""
        if not (self.horizontal_crs and self.vertical_crs):
            return self.horizontal_crs
        name = f"{self.horizontal_crs.name} + {self.vertical_crs.name}"
        return CompoundCRS(name, [self.horizontal_crs, self.vertical_crs])

    def compute_meters_per_unit(self, position: Floats) -> Floats:
        """Return the true meters per unit of x, y and z near `position` (x, y in file units)."""
        xy_length, z_length = self.unit_lengths or (1.0, 1.0)
        scales, crs = np.ones(2), self.horizontal_crs
        if crs and crs.is_projected and (ellipsoid := crs.get_geod()):
            with suppress(ProjError):  # PROJ cannot invert every projection
                step_ends = position + np.array([[0, 0], [1, 0], [0, 0], [0, 1]]) / xy_length
                longitudes, latitudes = pyproj.Proj(crs)(
                    step_ends[:, 0], step_ends[:, 1], inverse=True
                )
                step_lengths = np.array(ellipsoid.line_lengths(longitudes, latitudes))[::2]
                is_distorted = np.abs(step_lengths - 1).max() > MAX_UNCORRECTED_SCALE_ERROR
                if is_distorted and _is_in_area_of_use(crs, longitudes[0], latitudes[0]):
                    scales = step_lengths.round(4)
        return np.append(scales * xy_length, z_length)


def read_coordinate_system(
    path: Path, header: laspy.LasHeader, settings: InputSettings
) -> CoordinateSystem:
    """Return the coordinate system in `header`, completed by `input.crs` and `input.units`.

    Raise UserError for geographic or geocentric coordinates, or an invalid `input.crs`.
    """
    key_directories = header.vlrs.get("GeoKeyDirectoryVlr")
    geo_keys = {key.id: key.value_offset for record in key_directories for key in record.geo_keys}
    xy_length, z_length = (
        _METERS_BY_UNIT_CODE.get(geo_keys.get(key, 0))
        for key in (_HORIZONTAL_UNIT_KEY, _VERTICAL_UNIT_KEY)
    )
    is_geographic_model = geo_keys.get(_MODEL_TYPE_KEY) == _GEOGRAPHIC_MODEL
    crs, default_crs = None, parse_crs_setting(settings.crs)
    with suppress(CRSError):  # treated as unspecified, which the run reports as a warning
        crs = header.parse_crs()
    if crs and crs.is_geographic and xy_length and not is_geographic_model:
        crs = None  # the parsed CRS is only the datum of a projection that has no EPSG code
    crs = crs or default_crs
    # Without a CRS, an x scale far below any lidar's precision indicates degrees.
    has_degree_scale = header.scales[0] < 2e-6 and header.scales[2] > 100 * header.scales[0]
    is_angular = (
        crs.is_geographic or crs.is_geocentric if crs else is_geographic_model or has_degree_scale
    )
    if is_angular and settings.units == "auto":
        raise UserError(
            f"{path} is in degrees or geocentric coordinates; reproject it to meters or feet"
        )
    horizontal_crs, vertical_crs, datum = _split_crs(None if is_angular else crs, geo_keys)
    if crs and not is_angular:
        xy_length = xy_length or crs.axis_info[0].unit_conversion_factor
        if len(crs.axis_info) > 2:
            z_length = crs.axis_info[2].unit_conversion_factor
    if vertical_crs:
        z_length = z_length or vertical_crs.axis_info[0].unit_conversion_factor
    if settings.units != "auto":
        xy_length = z_length = METERS_BY_UNIT_NAME[settings.units]
    if not xy_length:
        return CoordinateSystem(vertical_datum=datum)
    z_length = z_length or xy_length
    return CoordinateSystem(
        _replace_unit(horizontal_crs, xy_length),
        _replace_unit(vertical_crs, z_length),
        datum,
        (xy_length, z_length),
    )


def select_common_system(system_by_path: Mapping[Path, CoordinateSystem]) -> CoordinateSystem:
    """Return the most complete of the systems. Raise UserError if two of them conflict."""
    common_path, common = max(
        system_by_path.items(),
        key=lambda item: (
            bool(item[1].crs),
            bool(item[1].vertical_datum),
            bool(item[1].unit_lengths),
        ),
    )
    datum_path, datum = common_path, common.vertical_datum
    for path, system in system_by_path.items():
        crs, common_crs = system.horizontal_crs, common.horizontal_crs
        if crs and common_crs and not crs.equals(common_crs, ignore_axis_order=True):
            raise UserError(
                f"{common_path} and {path} are in different coordinate systems: "
                f"{common_crs.name!r} and {crs.name!r}"
            )
        if not datum:
            datum_path, datum = path, system.vertical_datum
        elif system.vertical_datum not in (None, datum):
            raise UserError(
                f"{datum_path} and {path} have different vertical datums: "
                f"{datum!r} and {system.vertical_datum!r}"
            )
    return common


def get_unit_name(unit_length: float) -> str:
    """Return the name of the unit that is `unit_length` meters long."""
    names = (n for n, length in METERS_BY_UNIT_NAME.items() if abs(length - unit_length) < 1e-9)
    return next(names, f"{unit_length} m")


def _is_in_area_of_use(crs: pyproj.CRS, longitude: float, latitude: float) -> bool:
    """Return False where `crs` is undefined: such coordinates are local, and have no distortion."""
    code = crs.to_epsg()
    area = (pyproj.CRS.from_epsg(code) if code else crs).area_of_use
    west, south, east, north = area.bounds if area else (-180, -90, 180, 90)
    return south <= latitude <= north and (longitude - west) % 360 <= ((east - west) % 360 or 360)


def parse_crs_setting(text: str) -> pyproj.CRS | None:
    """Return the CRS that `input.crs` names, if any. Raise UserError if it is invalid."""
    try:
        crs = pyproj.CRS(text) if text else None
    except CRSError as error:
        raise UserError(f"input.crs={text!r} is not a CRS such as EPSG:2154: {error}") from error
    if crs and len(crs.axis_info) < 2:
        raise UserError(f"input.crs={text!r} has no horizontal axes")
    return crs


def _split_crs(
    crs: pyproj.CRS | None, geo_keys: Mapping[int, int]
) -> tuple[pyproj.CRS | None, pyproj.CRS | None, str | None]:
    """Return the horizontal CRS, the vertical CRS and the name of the vertical datum."""
    components = (crs.sub_crs_list or [crs]) if crs else []
    horizontal, vertical, *_ = *(c.source_crs if c.is_bound else c for c in components), None, None
    code, datum = geo_keys.get(_VERTICAL_CRS_KEY, 0), None
    if not vertical and code in _DATUM_CODES:
        datum = Datum.from_epsg(code).name
    elif code in _ELLIPSOID_CODES or (horizontal and len(horizontal.axis_info) > 2):
        datum = _ELLIPSOIDAL_DATUM
    elif not vertical and code:
        with suppress(CRSError):  # user-defined
            keyed_crs = pyproj.CRS.from_epsg(code)
            vertical = keyed_crs if keyed_crs.is_vertical else None
            datum = _ELLIPSOIDAL_DATUM if keyed_crs.is_geographic else None
    if vertical and vertical.datum:
        datum = vertical.datum.name
    return horizontal.to_2d() if horizontal else None, vertical, datum


def _replace_unit(crs: pyproj.CRS | None, unit_length: float) -> pyproj.CRS | None:
    """Return `crs` with axes in units of `unit_length` meters, since a GeoKey can override them."""
    if not crs or abs(crs.axis_info[0].unit_conversion_factor - unit_length) < 1e-9:
        return crs
    definition, unit_name = crs.to_json_dict(), get_unit_name(unit_length)
    definition.pop("id", None)
    definition["name"] += f" ({unit_name})"
    for axis in definition["coordinate_system"]["axis"]:
        axis["unit"] = {"type": "LinearUnit", "name": unit_name, "conversion_factor": unit_length}
    return pyproj.CRS.from_json_dict(definition)
