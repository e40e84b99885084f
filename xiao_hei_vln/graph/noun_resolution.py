"""Resolves the nouns of a query to the objects and rooms of a scene graph."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache

from xiao_hei_vln.graph.embedding_search import EmbeddingSearch
from xiao_hei_vln.graph.model import SceneGraph, SceneObject
from xiao_hei_vln.graph.noun_categories import LABELS_BY_CATEGORY, PURPOSE_PREFIX
from xiao_hei_vln.graph.room_classification import ROOM_LABEL_BY_NAME
from xiao_hei_vln.vocabulary.classes import Vocabulary, normalize_phrase

_IRREGULAR_PLURALS = {
    "people": "person",
    "shelves": "shelf",
    "bookshelves": "bookshelf",
    "knives": "knife",
}
_IRREGULAR_PLURALS |= {"mice": "mouse", "buses": "bus", "cacti": "cactus", "glasses": "glass"}
WILDCARD_NOUNS = {"object", "thing", "item", "one", "stuff"}
STRUCTURE_NOUNS = {"wall", "floor", "ceiling", "ground"}
SCENE_NOUNS = {"room", "scene", "house", "home", "apartment", "flat", "building", "map"}
# Class probability at which an object is tried under a runner-up label when nothing else matches.
MIN_ALTERNATIVE_PROBABILITY = 0.1
# Below this score, an object's own label is too weak a reference for an embedding match.
MIN_RETRIEVED_SCORE = 0.5


@lru_cache(8192)
def singularize_noun(phrase: str) -> str:
    """Return a normalized lookup key that is equal for the singular and plural of `phrase`."""
    words = normalize_phrase(phrase).replace("-", " ").split() or [""]
    head_index = words.index("of") - 1 if "of" in words[1:] else -1
    word = words[head_index]
    if word in _IRREGULAR_PLURALS and not (word == "glasses" and "eye" in words):
        word = _IRREGULAR_PLURALS[word]
    elif word.endswith("ies"):
        word = word[:-3] + "y"
    elif word.endswith(("ches", "shes", "sses", "xes")):
        word = word[:-2]
    elif word.endswith("s") and not word.endswith(("ss", "us")):
        word = word[:-1]
    words[head_index] = word
    return " ".join(words)


@dataclass(frozen=True)
class ResolvedNoun:
    """A query noun with the graph nodes that it refers to."""

    query_noun: str  # singularized
    resolved_noun: str  # after spelling correction and removal of `unknown_words`
    node_indices: Sequence[int]
    was_searched: bool = True  # false if the models that built the graph could not detect it
    is_out_of_vocabulary: bool = False  # the full phrase is in neither graph nor vocabulary
    unknown_words: str = ""  # modifiers that the graph cannot judge, as in "broken chair"
    is_retrieved: bool = False  # `node_indices` come from embedding similarity, not from labels
    alternative_indices: Sequence[int] = ()  # nodes that have this noun as a runner-up label
    similar_indices: Sequence[int] = ()  # weak matches, only for a best guess


class NounResolver:
    """Maps nouns to indices into `nodes`, which lists the objects, rooms and locations."""

    def __init__(
        self,
        graph: SceneGraph,
        nodes: Sequence[SceneObject],
        vocabulary: Vocabulary,
        search: EmbeddingSearch | None,
    ) -> None:
        self._graph, self._nodes = graph, nodes
        self._vocabulary, self._search = vocabulary, search
        self._label_by_noun = {
            singularize_noun(phrase): label for phrase, label in vocabulary.iter_phrase_labels()
        }
        self._class_nouns = set(map(singularize_noun, vocabulary.definitions))
        self.expand_label = cache(self._expand_label)
        self.resolve_noun = lru_cache(256)(self._resolve_noun)
        self._indices_by_label = self._index_labels([node.label] for node in graph.objects)
        # An alias is a synonym from the run's own vocabulary, unless it names a runner-up class.
        self._indices_by_alias = self._index_labels(
            [alias for alias in node.aliases if not self._is_other_class(alias, node)]
            for node in graph.objects
        )
        self._searched_nouns = graph.looked_for and {
            noun for label in graph.looked_for for noun in self.expand_label(label)
        }
        self._room_label_by_noun = ROOM_LABEL_BY_NAME | {
            singularize_noun(room.label): room.label for room in graph.rooms
        }
        self._known_nouns = {*self._label_by_noun, *self._indices_by_label, *self._indices_by_alias}
        self._known_nouns |= {*self._room_label_by_noun, *LABELS_BY_CATEGORY, *WILDCARD_NOUNS}
        self._first_location_index = len(nodes) - len(graph.locations)
        self._location_index_by_noun = {
            singularize_noun(location.label): index
            for index, location in enumerate(graph.locations, self._first_location_index)
        }
        self._known_nouns |= STRUCTURE_NOUNS | SCENE_NOUNS | set(self._location_index_by_noun)

    def is_known_noun(self, noun: str) -> bool:
        """Return whether `noun` is a label, a synonym, a category or a room."""
        return singularize_noun(noun) in self._known_nouns and not noun.startswith(PURPOSE_PREFIX)

    def is_room_name(self, noun: str) -> bool:
        """Return whether `noun` names a kind of room, or a room of the graph."""
        return noun in self._room_label_by_noun

    def find_known_noun(self, noun: str) -> tuple[str, str]:
        """Return the known noun that ends `noun` ("" if none), and the words before it."""
        if noun.startswith(PURPOSE_PREFIX):
            return (noun, "") if noun in LABELS_BY_CATEGORY else ("", noun)
        return next(self._iter_known_nouns(singularize_noun(noun)), ("", noun))

    def get_label_indices(self, noun: str) -> Sequence[int]:
        """Return the indices of the objects whose label is `noun`, a synonym or a kind of it."""
        label = singularize_noun(self._label_by_noun.get(noun, noun))
        for indices_by_noun in (self._indices_by_label, self._indices_by_alias):
            if indices := {*indices_by_noun.get(noun, ()), *indices_by_noun.get(label, ())}:
                return sorted(indices)
        return []

    def _resolve_noun(self, noun: str) -> ResolvedNoun:
        """Match `noun` to nodes by label, then by alias, then by embedding similarity."""
        query_noun = singularize_noun(noun)
        key, unknown_words = self.find_known_noun(noun)
        if not key and noun.startswith(PURPOSE_PREFIX):
            return ResolvedNoun(noun, noun, [], was_searched=False)
        resolved = self._resolve_known_noun(key or query_noun)
        if key and self.is_room_name(unknown_words):
            return resolved
        if not unknown_words and (resolved.was_searched or key not in self._label_by_noun):
            return resolved
        resolved = replace(
            resolved,
            query_noun=query_noun,
            is_out_of_vocabulary=bool(unknown_words),
            unknown_words=unknown_words if key else "",
        )
        if key in STRUCTURE_NOUNS or (resolved.unknown_words and len(resolved.node_indices) < 2):
            return resolved
        return self._add_embedding_matches(resolved)

    def _resolve_known_noun(self, key: str) -> ResolvedNoun:
        if key in self._location_index_by_noun:
            return ResolvedNoun(key, key, [self._location_index_by_noun[key]])
        if key in WILDCARD_NOUNS:
            return ResolvedNoun(key, key, range(len(self._graph.objects)))
        if key in self._room_label_by_noun and key not in self._indices_by_label:
            label = self._room_label_by_noun[key]
            room_indices = range(len(self._graph.objects), self._first_location_index)
            rooms = [index for index in room_indices if label in (self._nodes[index].label, "room")]
            return ResolvedNoun(label, label, rooms, bool(rooms or self._graph.rooms))
        label = singularize_noun(self._label_by_noun.get(key, key))
        members = {
            member.lstrip("="): member[0] == "=" for member in LABELS_BY_CATEGORY.get(key, ())
        }
        indices = set(self.get_label_indices(key))
        for member, is_exact in members.items():
            indices |= {
                index
                for index in self.get_label_indices(singularize_noun(member))
                if not is_exact or self._nodes[index].label.endswith(member)
            }
        was_searched = bool(indices) or (
            self._searched_nouns is None
            or any(singularize_noun(name) in self._searched_nouns for name in (label, *members))
        )
        alternatives = sorted(set(self._indices_by_alternative.get(label, ())) - indices)
        # A broader class, or a label with the same last word: any table for "coffee table".
        broader_nouns = () if indices else {*self.expand_label(key), key.rpartition(" ")[2]}
        similar = {i for noun in broader_nouns for i in self._indices_by_label.get(noun, ())}
        return ResolvedNoun(
            key,
            key,
            sorted(indices),
            was_searched,
            alternative_indices=alternatives,
            similar_indices=alternatives or sorted(similar),
        )

    def _add_embedding_matches(self, resolved: ResolvedNoun) -> ResolvedNoun:
        """Return `resolved` with the objects whose embeddings match its phrase."""
        if not (self._search and self._search.embeddings):
            return resolved
        margin_by_id = self._search.find_label_margins(resolved.query_noun)
        candidates = resolved.node_indices if resolved.unknown_words else range(len(self._nodes))
        similar = [index for index in candidates if self._nodes[index].id in margin_by_id]
        retrieved = [
            index
            for index in similar
            if margin_by_id[self._nodes[index].id] >= 0
            and self._nodes[index].score >= MIN_RETRIEVED_SCORE
        ]
        if retrieved and not resolved.unknown_words:
            return replace(resolved, node_indices=retrieved, was_searched=True, is_retrieved=True)
        return replace(resolved, similar_indices=similar or resolved.similar_indices)

    @cached_property
    def _indices_by_alternative(self) -> dict[str, list[int]]:
        return self._index_labels(
            [label for label, value in node.names.items() if value >= MIN_ALTERNATIVE_PROBABILITY]
            for node in self._graph.objects
        )

    def _index_labels(self, labels_by_node: Iterable[Sequence[str]]) -> dict[str, list[int]]:
        """Return the node indices of each noun that matches one of a node's labels."""
        indices_by_label: dict[str, list[int]] = defaultdict(list)
        indices_by_noun: dict[str, list[int]] = defaultdict(list)
        for index, labels in enumerate(labels_by_node):
            for label in labels:
                indices_by_label[label].append(index)
        for label, indices in indices_by_label.items():
            for noun in self.expand_label(label):
                indices_by_noun[noun] += indices
        return dict(indices_by_noun)

    def _is_other_class(self, alias: str, node: SceneObject) -> bool:
        label = self._label_by_noun.get(singularize_noun(alias), alias)
        return label != node.label and (label in node.names or label in node.votes)

    def _expand_label(self, label: str) -> set[str]:
        """Return the nouns that match `label`: its suffixes and their vocabulary ancestors.

        "round table" is matched by "table". For a label in the vocabulary, `is_a` alone decides
        which other classes match, so that a "trash can" is not a "can".
        """
        words = singularize_noun(label).split()
        suffixes = [" ".join(words[i:]) for i in range(len(words)) if "of" not in words[: i + 1]]
        head, separator, complement = " ".join(words).partition(" of ")
        if separator:  # a "bowl of apples" is a bowl
            suffixes = [" ".join(words), f"{complement} {head}", head]
        known_index = next((i for i, s in enumerate(suffixes) if s in self._label_by_noun), None)
        if known_index is None:
            return set(suffixes)
        ancestors = self._vocabulary.get_label_and_ancestors(
            self._label_by_noun[suffixes[known_index]]
        )
        return {
            *suffixes[: known_index + 1],
            *(set(suffixes) - self._class_nouns),
            *map(singularize_noun, ancestors),
        }

    def _iter_known_nouns(self, noun: str) -> Iterator[tuple[str, str]]:
        """Yield each known or misspelled suffix of `noun`, corrected, with the words before it."""
        if noun in self._known_nouns:
            yield noun, ""
        head, separator, complement = noun.partition(" of ")
        words = (f"{complement} {head}" if separator else noun).split()
        for start in range(len(words)):
            suffix, prefix = " ".join(words[start:]), " ".join(words[:start])
            if suffix in self._known_nouns:
                yield suffix, prefix
            elif len(suffix) > 4:
                # A correction keeps each word's initial: "coaster" is no typo of "toaster".
                initials = [word[0] for word in words[start:]]
                candidates = [
                    known
                    for known in self._known_nouns
                    if [word[0] for word in known.split()] == initials
                    or known == suffix.replace(" ", "")
                    or known.replace(" ", "") == suffix
                ]
                for correction in difflib.get_close_matches(suffix, candidates, 1, 0.84):
                    if _is_typo(suffix, correction):
                        yield correction, prefix


def _is_typo(phrase: str, correction: str) -> bool:
    """Return whether each word is near its correction, so that "broken" is no typo of "bar"."""
    words, corrected_words = phrase.split(), correction.split()
    return len(words) != len(corrected_words) or all(
        difflib.SequenceMatcher(None, word, corrected).ratio() >= 0.75
        for word, corrected in zip(words, corrected_words, strict=True)
    )
