"""The settings of `xiao-hei survey`."""

from typing import Literal

from pydantic import Field, field_validator

from xiao_hei_vln.config import Settings, StrictModel


class InputSettings(StrictModel):
    """Interpretation of the input files."""

    units: Literal["auto", "metres", "feet", "us-feet"] = Field(
        "auto", description="`auto` follows the scan's coordinate system, or else takes metres."
    )
    crs: str = Field(
        "",
        coerce_numbers_to_str=True,
        description="The CRS of scans that state none, such as `EPSG:2154` or `EPSG:26917+6360`.",
    )
    returns: bool = Field(True, description="Use return counts. Off: work from shape alone.")
    ground: bool = Field(False, description="Take the scan's own class 2 as the ground.")
    rail_mask: str = Field(
        "", description="Guardrail points: `DIMENSION`, `DIMENSION=VALUE` or a `.npy` file."
    )

    @field_validator("units", mode="before")
    @classmethod
    def _accept_american_spelling(cls, units: object) -> object:
        return "metres" if units == "meters" else units


class RuleSettings(StrictModel):
    """Switches for the classification rules, so that `compare` can show the effect of each."""

    terrain: bool = Field(True, description="Follow the terrain. Off: each tile has a level floor.")
    classifier: bool = Field(
        True, description="At airborne densities, find vegetation and buildings with the model."
    )
    trees: bool = Field(True, description="Take tree candidates from the 0.3 to 10 m slab.")
    canopy: bool = Field(True, description="Extend trees above the slab, through foliage.")
    medium_vegetation: bool = Field(True, description="Class shrubs and grass in the open.")
    undergrowth: bool = Field(True, description="Part shrubs and grass from the tree above them.")
    buildings: bool = Field(True, description="Find roofs and walls, and what belongs to them.")
    hard_structure: bool = Field(True, description="Take hard structure out of the trees.")
    trunk_guard: bool = Field(True, description="Spare trunks and limbs from `hard_structure`.")
    guardrails: bool = Field(True, description="Detect guardrails. A mask applies regardless.")
    hedge_guard: bool = Field(True, description="Spare the leaves that grow through a rail.")
    posts: bool = Field(True, description="Detect signs, poles and delineators.")
    sign_post: bool = Field(True, description="Refuse a sign that no post holds up.")
    strip_foliage: bool = Field(True, description="Set leaves aside before judging a post's shape.")
    masts: bool = Field(True, description="Tell masts from trunks. Off: under a crown is a trunk.")
    split_trees: bool = Field(True, description="Split touching crowns into single trees.")


class FoliageSettings(StrictModel):
    """Thresholds that separate foliage from hard structure."""

    multi_return: float = Field(
        0.2, ge=0, le=1, description="Share of split pulses from which a place looks like foliage."
    )
    scatter: float = Field(
        0.3, ge=0, le=1, description="Thickness over length from which it looks like foliage."
    )
    height_bias: float = Field(
        0.6, ge=0, le=1, description="Evidence of foliage granted to whatever is over 2 m up."
    )
    flatness: float = Field(
        0.05, ge=0.005, le=0.5, description="Metres by which a hard surface strays from a plane."
    )


class TileSettings(StrictModel):
    """Tile size and parallel execution."""

    points: int = Field(
        1_500_000, ge=1, le=20_000_000, description="A tile over 32 m is split above this many."
    )
    workers: int = Field(0, ge=0, le=1024, description="Tiles at once here. 0: one a core, to 8.")
    scheduler: str = Field("", description="Address of a Dask scheduler. Empty: this machine.")


class SurveyConfig(Settings):
    """All settings of a survey run."""

    input: InputSettings = InputSettings()
    rules: RuleSettings = RuleSettings()
    foliage: FoliageSettings = FoliageSettings()
    tiles: TileSettings = TileSettings()
