"""The syntax trees of questions and instructions. `str` of a node gives its reading in words."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

# "size" is the area of a box's largest face, and "elevation" is the z of its center.
Dimension = Literal["size", "height", "length", "width", "elevation"]
Measure = Dimension | Literal["distance", "bearing", "count"]
QuestionKind = Literal[
    "find",
    "count",
    "verify",
    "locate",
    "color",
    "measure",
    "distance",
    "last seen",
    "first seen",
    "change",
    "unrecorded",
]

_SUPERLATIVE_WORDS = {
    "size": ("smallest", "biggest"),
    "height": ("shortest", "tallest"),
    "length": ("least long", "longest"),
    "width": ("narrowest", "widest"),
    "elevation": ("lowest", "highest"),
    "distance": ("closest to", "farthest from"),
    "bearing": ("rightmost", "leftmost"),
    "count": ("with the fewest", "with the most"),
}


@dataclass(frozen=True)
class Constraint:
    """A condition on the objects of a noun phrase. `anchors` are the objects that it refers to."""

    anchors: tuple["NounPhrase", ...] = field(default=(), kw_only=True)
    is_negated: bool = field(default=False, kw_only=True)

    def __str__(self) -> str:
        anchors = " and ".join(
            f"({anchor})" if anchor.constraints or anchor.members else str(anchor)
            for anchor in self.anchors
        )
        text = "not " * self.is_negated + self.format_condition(anchors).strip()
        return text.replace("not with ", "without ", self.is_negated)

    def format_condition(self, anchors: str) -> str:
        """Return the condition in words, given the reading of its `anchors`."""
        raise NotImplementedError


@dataclass(frozen=True)
class Attribute(Constraint):
    """An adjective, such as "red" or "broken". Several `words` are alternatives."""

    words: tuple[str, ...]

    def format_condition(self, anchors: str) -> str:
        return " or ".join(self.words)


@dataclass(frozen=True)
class RelationClause(Constraint):
    """A spatial relation to the anchors, such as "on the sofa", or "same as" for identity."""

    relation: str
    is_inverse: bool = False  # the anchor is the relation's subject, as in "with a vase on it"

    def format_condition(self, anchors: str) -> str:
        if self.is_inverse:
            return f"with {anchors} {self.relation} it"
        return f"{self.relation} {anchors}"


@dataclass(frozen=True)
class Comparison(Constraint):
    """`measure` is above (`sign` 1) or below (-1) `limit` meters, or else that of the anchor."""

    measure: Measure
    sign: int
    limit: float | None = None

    def format_condition(self, anchors: str) -> str:
        comparator = "over" if self.sign > 0 else "under"
        if self.limit is None:
            return f"{self.measure} {comparator} that of {anchors}"
        if self.measure == "distance":
            return f"{comparator} {round(self.limit, 3):g} m from {anchors}"
        return f"{self.measure} {comparator} {round(self.limit, 3):g} m"


@dataclass(frozen=True)
class Superlative(Constraint):
    """The object with the `rank`-th largest (`sign` 1) or smallest (-1) `measure`."""

    measure: Measure
    sign: int
    rank: int = 1

    def format_condition(self, anchors: str) -> str:
        ordinal = {1: "", 2: "second", 3: "third"}.get(self.rank, f"{self.rank}th")
        return f"{ordinal} {_SUPERLATIVE_WORDS[self.measure][self.sign > 0]} {anchors}"


@dataclass(frozen=True)
class NounPhrase:
    """The objects that `noun` names, or the union of `members`, that satisfy all `constraints`."""

    noun: str = ""
    constraints: tuple[Constraint, ...] = ()
    members: tuple["NounPhrase", ...] = ()
    is_disjunction: bool = False  # `members` are joined by "or"
    determiner: str = ""
    quantity: int | None = None  # 2 in "the two tables"
    quantity_sign: int = 0  # 1 for "at least `quantity`", -1 for "at most"
    object_id: int | None = None

    def __str__(self) -> str:
        prefix: list[str] = []
        suffix: list[str] = []
        for constraint in self.constraints:
            is_adjective = not (constraint.anchors or isinstance(constraint, Comparison))
            (prefix if is_adjective else suffix).append(str(constraint))
        head = self.noun or (" or " if self.is_disjunction else " and ").join(
            map(str, self.members)
        )
        bound = ("", "at least", "at most")[self.quantity_sign]
        parts = (bound, self.quantity, *prefix, head, self.object_id, ", ".join(suffix))
        return " ".join(str(part) for part in parts if part not in ("", None))

    def iter_phrases(self, depth: int = 0) -> Iterator[tuple["NounPhrase", int]]:
        """Yield this phrase and every nested one in pre-order, each with its anchor depth."""
        yield self, depth
        for member in self.members:
            yield from member.iter_phrases(depth)
        for constraint in self.constraints:
            for anchor in constraint.anchors:
                yield from anchor.iter_phrases(depth + 1)


ROBOT = NounPhrase("the robot")
ANY_OBJECT = NounPhrase("object")


@dataclass(frozen=True)
class Question:
    """One reading of a question about `subject`."""

    kind: QuestionKind
    subject: NounPhrase
    anchor: NounPhrase | None = None  # the other end of a distance
    dimension: Dimension = "size"  # what a "measure" question asks for
    event_kind: str = ""  # of a "change" question: an `EventKind`, "missing", or "" for any
    period: str = ""  # of a "change" question, such as "since yesterday"


@dataclass(frozen=True)
class Step:
    """A goal or an avoided region. Each of `targets` is the tuple of its phrase's readings."""

    kind: Literal["go", "pass", "between"]
    targets: tuple[tuple[NounPhrase, ...], ...]
    is_avoided: bool = False


@dataclass(frozen=True)
class Instruction:
    """The steps of a navigation instruction, in the order in which they are driven."""

    steps: tuple[Step, ...]
