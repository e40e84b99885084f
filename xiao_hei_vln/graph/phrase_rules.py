"""Builds a syntax tree node for each noun phrase rule of `data/query.lark`.

A method has the name of its rule and receives the rule's children. It returns None to reject a
reading that the grammar allows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from lark import Token

from xiao_hei_vln.graph import query_lexer as lexer
from xiao_hei_vln.graph.noun_categories import LABELS_BY_CATEGORY, PURPOSE_PREFIX
from xiao_hei_vln.graph.query_syntax import (
    ANY_OBJECT,
    ROBOT,
    Attribute,
    Comparison,
    Constraint,
    NounPhrase,
    RelationClause,
    Superlative,
)

NEAR_ROBOT_DISTANCE_M = 2.0
FAR_DISTANCE_M = 2.0
_SHADE_WORDS = ("light", "dark", "bright", "pale", "deep")
_ADJECTIVES = {*lexer.COLORS, *lexer.DIMENSIONS, *lexer.EMPTY_WORDS, "occupied"}
_INCLUSIVE_TOLERANCE_M = 1e-6
_ROOM = NounPhrase("room")
_ROBOT_ROOM = NounPhrase("room", determiner="this")

Constraints = tuple[Constraint, ...]
T = TypeVar("T")


@dataclass(frozen=True)
class Bound:
    """A comparison with a number, such as "at least"."""

    sign: int  # 1 for a lower bound
    is_inclusive: bool


def find_child(children: Sequence[Any], child_type: type[T], default: T) -> T:
    """Return the first of `children` whose type is `child_type`, or else `default`."""
    return next((child for child in children if type(child) is child_type), default)


def find_token(children: Sequence[Any], terminal: str) -> str:
    """Return the text of the first token of `children` whose type is `terminal`, or else ""."""
    return next((str(c) for c in children if isinstance(c, Token) and c.type == terminal), "")


def add_constraints(phrase: NounPhrase, constraints: Constraints) -> NounPhrase:
    """Return `phrase` with `constraints` after its own."""
    return replace(phrase, constraints=(*phrase.constraints, *constraints))


def create_relation(relation: str, *anchors: NounPhrase, is_inverse: bool = False) -> Constraints:
    """Return the clause for `relation`, negated if the anchor's determiner is "no"."""
    is_negated = anchors[0].determiner == "no"
    return (RelationClause(relation, is_inverse, anchors=anchors, is_negated=is_negated),)


class PhraseRules:
    """The rules of noun phrases."""

    def words(self, *words: str) -> str:
        return " ".join(words)

    def determiner(self, *words: str) -> Token:
        return Token("DETERMINER", words[0])

    def number(self, word: str, *_: str) -> float:
        return float({"one": 1, "pair": 2}.get(word) or word)

    def noun(self, *parts: str) -> NounPhrase:
        # A noun of several words that the lexer joined stays whole, because of its "_".
        *modifiers, head = " ".join(parts).split()
        constraints: list[Constraint] = []
        noun_words = []
        for index, word in enumerate(modifiers):
            is_shade = word in _SHADE_WORDS and [*modifiers, head][index + 1] in lexer.COLORS
            if is_shade or word in _ADJECTIVES or modifiers[:index][-1:] == ["non"]:
                constraints.append(Attribute((word,), is_negated=modifiers[:index][-1:] == ["non"]))
            elif word != "non":
                noun_words.append(word)
        return NounPhrase(" ".join([*noun_words, head]).replace("_", " "), tuple(constraints))

    def adjectives(self, *words: str) -> Constraints:
        if words[-1] in lexer.COLORS:
            return tuple(Attribute((str(word),)) for word in words)
        return (Attribute((" ".join(words).replace("_", " "),)),)

    def either_adjective(self, *words: str) -> Constraints:
        return (Attribute(tuple(map(str, words))),)

    def neither(self, *properties: Constraints) -> Constraints | None:
        negations = [self.negate(constraints) for constraints in properties]
        return sum(filter(None, negations), ()) if all(negations) else None

    def unknown_ranking(self, *words: str) -> Constraints:
        return (Attribute((" ".join(words),)),)

    def ranking(self, *words: str) -> Constraints:
        rank, word = lexer.ORDINALS.get(words[0], 1), words[-1]
        if word in ("left", "right"):
            word += "most"
        if scale := (lexer.SUPERLATIVES | lexer.COMPARATIVES).get(word):
            return (Superlative(*scale, rank),)
        return self.rank_by_distance(*words)

    def head(self, *children: Any) -> NounPhrase | None:
        phrase = add_constraints(
            find_child(children, NounPhrase, ANY_OBJECT), find_child(children, tuple, ())
        )
        determiner = find_token(children, "DETERMINER")
        if phrase == ROBOT or (determiner, phrase) == ("the", NounPhrase("robot")):
            return ROBOT
        quantity = next((child for child in children if isinstance(child, float)), None)
        if quantity is not None and not (quantity.is_integer() and quantity > 0):
            return None
        return replace(phrase, determiner=determiner, quantity=int(quantity) if quantity else None)

    def ranked_head(self, *children: Any) -> NounPhrase | None:
        *prefix, extreme, noun, anchor = children
        if f"{PURPOSE_PREFIX}{anchor.noun}" in LABELS_BY_CATEGORY and not anchor.determiner:
            return None  # "the nearest place to sit"
        ranking = self.rank_by_distance(find_token(prefix, "ORDINAL"), extreme, anchor)
        return self.head(*prefix, noun, ranking)

    def counted_head(self, bound: Bound, count: float, noun: NounPhrase) -> NounPhrase | None:
        if not count.is_integer():
            return None
        quantity = int(count) + (0 if bound.is_inclusive else bound.sign)
        return replace(noun, quantity=quantity, quantity_sign=bound.sign)

    def identifier(self, *children: Any) -> NounPhrase | None:
        phrase = find_child(children, NounPhrase, ANY_OBJECT)
        return None if "." in children[-1] else replace(phrase, object_id=int(children[-1]))

    def pronoun_head(self, pronoun: str, constraints: Constraints = ()) -> NounPhrase:
        return NounPhrase("object", constraints, determiner="no" * (pronoun == "nothing"))

    def purpose(self, *words: str) -> tuple[str, ...]:
        return tuple(word for word in words if getattr(word, "type", "") != "DETERMINER")

    def purpose_head(self, *children: Any) -> NounPhrase:
        purpose = NounPhrase(" ".join(["something to", *children[-1]]).replace("_", " "))
        noun, ranking = (
            find_child(children, NounPhrase, ANY_OBJECT),
            find_child(children[:-1], tuple, ()),
        )
        if noun.noun in ("object", "place", "places", "spot", "thing", "things"):
            return add_constraints(purpose, (*noun.constraints, *ranking))
        return add_constraints(noun, (*create_relation("same as", purpose), *ranking))

    def robot(self) -> NounPhrase:
        return ROBOT

    def what(self) -> NounPhrase:
        return ANY_OBJECT

    def attach(self, phrase: NounPhrase, constraints: Constraints) -> NounPhrase | None:
        return None if phrase == ROBOT else add_constraints(phrase, constraints)

    def attach_next(self, phrase: NounPhrase, constraints: Constraints) -> NounPhrase | None:
        return self.attach(phrase, constraints) if phrase.constraints else None

    def restrict(self, phrase: NounPhrase, constraints: Constraints) -> NounPhrase:
        return NounPhrase(members=(phrase,), constraints=constraints)

    def restrict_to_container(self, phrase: NounPhrase, container: NounPhrase) -> NounPhrase:
        return self.restrict(phrase, create_relation("in", container))

    def coordinate(self, first: NounPhrase, conjunction: str, others: NounPhrase) -> NounPhrase:
        members = others.members or (others,)
        last = members[-1]
        if first.noun in lexer.COLORS and last.constraints:  # "the red and blue pillows"
            first = NounPhrase(last.noun, (Attribute((first.noun,)),))
        if not last.determiner and not any(item.anchors for item in first.constraints):
            # "chairs and tables in the kitchen"
            first = add_constraints(first, tuple(item for item in last.constraints if item.anchors))
        return NounPhrase(members=(first, *members), is_disjunction=conjunction == "or")

    def subject(self, phrase: NounPhrase) -> NounPhrase | None:
        return None if phrase.determiner == "no" else phrase

    def conjoin(self, first: Constraints, second: Constraints) -> Constraints:
        return (*first, *second)

    def negate(self, constraints: Constraints) -> Constraints | None:
        if len(constraints) > 1:
            return None
        return (replace(constraints[0], is_negated=not constraints[0].is_negated),)

    def identity(self, *children: Any) -> Constraints | None:
        clause = children[-1] if isinstance(children[-1], tuple) else ()
        phrase = self.head(*children)
        return create_relation("same as", add_constraints(phrase, clause)) if phrase else None

    def exclude(self, phrase: NounPhrase) -> Constraints | None:
        return self.negate(create_relation("same as", phrase))

    def relate(self, relation: str, anchor: NounPhrase) -> Constraints | None:
        if (relation, anchor) == ("near", ROBOT):
            return self.near_robot()
        return None if (relation, anchor) == ("in", ROBOT) else create_relation(relation, anchor)

    def in_robot_room(self) -> Constraints:
        return create_relation("in", _ROBOT_ROOM)

    def relate_both(
        self, relation: str, first: NounPhrase, conjunction: str, second: NounPhrase
    ) -> Constraints:
        # An object has one support, so "on the sofa and the bed" means on either.
        if conjunction == "or" or relation in ("on", "in", "hanging on"):
            return create_relation(
                relation, NounPhrase(members=(first, second), is_disjunction=True)
            )
        return (*create_relation(relation, first), *create_relation(relation, second))

    def between(self, *anchors: NounPhrase) -> Constraints:
        return create_relation("between", *anchors)

    def rank_by_distance(self, *children: Any) -> Constraints:
        sign = -1 if {"closest", "closer"} & {*children} else 1
        anchor = find_child(children, NounPhrase, ROBOT)
        rank = lexer.ORDINALS.get(children[0], 1)
        return (Superlative("distance", sign, rank, anchors=(anchor,)),)

    def beside_robot(self, determiner: str, side: str) -> Constraints:
        return create_relation(f"{side} of" if determiner != "the" else f"on the {side} of", ROBOT)

    def near_robot(self) -> Constraints:
        return (Comparison("distance", -1, NEAR_ROBOT_DISTANCE_M, anchors=(ROBOT,)),)

    def ahead_of_robot(self) -> Constraints:
        return create_relation("in front of", ROBOT)

    def far_from(self, anchor: NounPhrase) -> Constraints:
        return (Comparison("distance", 1, FAR_DISTANCE_M, anchors=(anchor,)),)

    def length(self, *children: Any) -> float:
        count = 0.5 if children[0] == "half" else find_child(children, float, 1.0)
        return count * lexer.METERS_PER_UNIT[children[-1]]

    def limit_distance(
        self, bound: Bound | str, limit: float, anchor: NounPhrase = ROBOT
    ) -> Constraints:
        sign = bound.sign if isinstance(bound, Bound) else -1 if bound == "closer" else 1
        return (Comparison("distance", sign, limit, anchors=(anchor,)),)

    def limit_dimension(self, bound: Bound, limit: float, word: str) -> Constraints:
        limit -= bound.sign * bound.is_inclusive * _INCLUSIVE_TOLERANCE_M
        dimension = "height" if word == "high" else lexer.DIMENSIONS[word][0]
        return (Comparison(dimension, bound.sign, limit),)

    def compare(self, word: str, reference: float | NounPhrase) -> Constraints:
        if isinstance(reference, NounPhrase):
            return (Comparison(*lexer.COMPARATIVES[word], anchors=(reference,)),)
        return (Comparison(*lexer.COMPARATIVES[word], reference),)

    def share_room(self, anchor: NounPhrase) -> Constraints:
        if anchor == ROBOT:
            return create_relation("in", _ROBOT_ROOM)
        return create_relation(
            "in", add_constraints(_ROOM, create_relation("in", anchor, is_inverse=True))
        )

    def possessed(self, *children: Any) -> Constraints:
        relation = children[-1] if isinstance(children[-1], str) else "on"
        phrases = tuple(child for child in children if isinstance(child, NounPhrase))
        if "or" in children:
            phrases = (NounPhrase(members=phrases, is_disjunction=True),)
        return sum((create_relation(relation, phrase, is_inverse=True) for phrase in phrases), ())

    def outside(self, anchor: NounPhrase) -> Constraints | None:
        return self.negate(create_relation("in", anchor))

    def possess_most(self, noun: NounPhrase, relation: str = "on") -> Constraints | None:
        return (Superlative("count", 1, anchors=(noun,)),) if relation in ("on", "in") else None
