"""The vocabulary: published class labels with their priors, detector prompts and synonyms."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, ValidationError

from xiao_hei_vln.config import PRESET_DIRECTORY, CoerceToList, StrictModel, StringList
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.files import read_yaml_mapping
from xiao_hei_vln.records import ObjectClass, SupportType

MAX_PROMPT_COUNT = 2000


Range = tuple[Annotated[float, Field(ge=0)], PositiveFloat]


class ClassDefinition(StrictModel):
    """The schema of one class in a vocabulary file. The default file documents each field."""

    prompts: StringList = Field(default_factory=list)  # empty means the label is the prompt
    synonyms: StringList = Field(default_factory=list)
    is_a: StringList = Field(default_factory=list)
    size: Range = ObjectClass.size
    height: Range = ObjectClass.height
    depth: float = Field(default=0, ge=0)
    span: PositiveFloat = ObjectClass.span
    rests: Annotated[tuple[SupportType, ...], CoerceToList] = ()
    shape: Literal["flat", "round"] | None = None
    holds: bool = False
    joins: bool = False
    stands_in: Annotated[tuple[str, ...], CoerceToList] = ()
    footprint: tuple[PositiveFloat, PositiveFloat] | None = None
    rare: bool = False
    part: bool = False
    part_of: Annotated[tuple[str, ...], CoerceToList] = ()
    frequency: PositiveFloat | None = None


def normalize_phrase(phrase: str) -> str:
    """Return `phrase` in lowercase, with underscores and whitespace runs as single spaces."""
    return " ".join(phrase.lower().replace("_", " ").split())


class Vocabulary:
    """Object classes, indexed by label, prompt and synonym."""

    def __init__(
        self, definitions: Mapping[str, ClassDefinition], priority_labels: Collection[str] = ()
    ) -> None:
        """Index `definitions`. `priority_labels` are given to the detector even if marked rare.

        Raises UserError for a duplicate prompt or a prompt count outside 1 to `MAX_PROMPT_COUNT`.
        """
        self.definitions, self._priority_labels = dict(definitions), priority_labels
        self.class_by_label = {
            label: ObjectClass(
                label, **definition.model_dump(exclude={"prompts", "synonyms", "is_a"})
            )
            for label, definition in definitions.items()
        }
        self.class_by_prompt: dict[str, ObjectClass] = {}
        for label, definition in definitions.items():
            for prompt in definition.prompts or [label]:
                if prompt in self.class_by_prompt:
                    existing_label = self.class_by_prompt[prompt].label
                    raise UserError(
                        f"prompt {prompt!r} is defined under {existing_label!r} and {label!r}"
                    )
                self.class_by_prompt[prompt] = self.class_by_label[label]
        if not 0 < len(self.class_by_prompt) <= MAX_PROMPT_COUNT:
            raise UserError(
                f"a vocabulary needs 1 to {MAX_PROMPT_COUNT} prompts, "
                f"got {len(self.class_by_prompt)}"
            )
        self._class_by_phrase = {
            normalize_phrase(phrase): self.class_by_label[label]
            for phrase, label in self.iter_phrase_labels()
        }

    @property
    def detector_prompts(self) -> dict[str, ObjectClass]:
        """The class of each prompt given to the detector, or of all prompts if none qualifies.

        Parts and non-priority rare classes are excluded: each extra prompt dilutes the others.
        """
        eligible_classes = (
            object_class
            for object_class in self.class_by_label.values()
            if not object_class.rare or object_class.label in self._priority_labels
        )
        labels = {object_class.label for object_class in eligible_classes if not object_class.part}
        selected_prompts = {
            prompt: object_class
            for prompt, object_class in self.class_by_prompt.items()
            if object_class.label in labels
        }
        return selected_prompts or self.class_by_prompt

    def find_class(self, phrase: str) -> ObjectClass | None:
        """Return the class whose label, prompt or synonym matches `phrase`, or None."""
        return self._class_by_phrase.get(normalize_phrase(phrase))

    def get_label_and_ancestors(self, label: str) -> list[str]:
        """Return `label` followed by its transitive `is_a` ancestors, e.g. armchair, chair."""
        labels = [label]
        for current_label in labels:
            parents = (
                self.definitions[current_label].is_a if current_label in self.definitions else []
            )
            labels += [parent for parent in parents if parent not in labels]
        return labels

    def are_related(self, a: ObjectClass, b: ObjectClass) -> bool:
        """Return whether `a` and `b` are equal or share an `is_a` ancestor."""
        return not set(self.get_label_and_ancestors(a.label)).isdisjoint(
            self.get_label_and_ancestors(b.label)
        )

    def iter_phrase_labels(self) -> Iterator[tuple[str, str]]:
        """Yield (phrase, label) for every synonym, prompt and label."""
        # Labels come last, so that in a dict they override an identical synonym or prompt.
        for label, definition in self.definitions.items():
            yield from ((phrase, label) for phrase in definition.synonyms + definition.prompts)
        yield from ((label, label) for label in self.definitions)


def load_vocabulary(source: str = "") -> Vocabulary:
    """Load the vocabulary file at `source`, or the bundled one if `source` is empty.

    Raises UserError if the file is unreadable or invalid.
    """
    path = Path(source).expanduser() if source else PRESET_DIRECTORY / "vocabulary" / "default.yaml"
    definitions = {}
    for label, fields in read_yaml_mapping(path).items():
        if isinstance(fields, str | list):
            fields = {"prompts": fields}
        try:
            definitions[str(label)] = ClassDefinition.model_validate(fields or {})
        except ValidationError as error:
            first_error = error.errors()[0]
            field_path = ".".join(map(str, (label, *first_error["loc"])))
            raise UserError(f"{path}: {field_path}: {first_error['msg'].lower()}") from error
    return Vocabulary(definitions)
