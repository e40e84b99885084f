"""Builds the syntax trees of questions and instructions, in the manner of `phrase_rules`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lark import Token

from xiao_hei_vln.graph import query_lexer as lexer
from xiao_hei_vln.graph.phrase_rules import (
    Bound,
    Constraints,
    PhraseRules,
    add_constraints,
    create_relation,
    find_child,
    find_token,
)
from xiao_hei_vln.graph.query_syntax import (
    ANY_OBJECT,
    ROBOT,
    Dimension,
    Instruction,
    NounPhrase,
    Question,
    Step,
    Superlative,
)

_DIMENSION_BY_NOUN: dict[str, Dimension] = {"height": "height", "depth": "width"}
_DIMENSION_BY_NOUN |= {"length": "length", "width": "length"}
_EVENT_KIND_BY_WORD = {
    word: kind
    for kind, words in (
        ("moved", "move moved"),
        ("appeared", "appear appeared added new"),
        ("removed", "disappear disappeared removed taken away"),
        ("missing", "missing gone"),
    )
    for word in words.split()
}

Steps = tuple[Step, ...]
Target = tuple[NounPhrase, ...]


class _QuestionRules(PhraseRules):
    """The rules of questions."""

    def find(self, subject: NounPhrase) -> Question | None:
        return None if subject == ROBOT else Question("find", subject)

    def interrogative(self, noun: NounPhrase = ANY_OBJECT) -> NounPhrase:
        return noun

    def find_anchor(self, noun: NounPhrase, subject: NounPhrase, relation: str) -> Question | None:
        if (noun.noun, relation, subject) == ("room", "in", ROBOT):
            return self.locate_robot()
        return self.find(add_constraints(noun, create_relation(relation, subject, is_inverse=True)))

    def find_by_clause(self, constraints: Constraints) -> Question | None:
        return self.find(add_constraints(ANY_OBJECT, constraints))

    def find_container(self, noun: NounPhrase, subject: NounPhrase) -> Question | None:
        return self.find_anchor(noun, subject, "in")

    def find_nearest_anchor(self, noun: NounPhrase, subject: NounPhrase) -> Question | None:
        return self.find(add_constraints(noun, self.rank_by_distance("closest", subject)))

    def find_contents(self, subject: NounPhrase) -> Question | None:
        return self.find(add_constraints(ANY_OBJECT, create_relation("in", subject)))

    def choose_nearest(self, anchor: NounPhrase = ROBOT) -> Constraints:
        return self.rank_by_distance("closest", anchor)

    def choose_farthest(self, anchor: NounPhrase = ROBOT) -> Constraints:
        return self.rank_by_distance("farthest", anchor)

    def choose(self, ranking: Constraints, options: NounPhrase) -> Question | None:
        return self.find(self.restrict(options, ranking)) if options.members else None

    def count(self, subject: NounPhrase) -> Question:
        return Question("count", subject)

    def verify_existence(self, subject: NounPhrase) -> Question:
        return Question("verify", subject)

    def verify(self, subject: NounPhrase, constraints: Constraints) -> Question | None:
        # A superlative would rank the subject against itself alone.
        if any(isinstance(constraint, Superlative) for constraint in constraints):
            return None
        return Question("verify", self.restrict(subject, constraints))

    def locate(self, subject: NounPhrase) -> Question:
        return Question("locate", subject)

    def locate_robot(self) -> Question:
        return self.locate(ROBOT)

    def color(self, subject: NounPhrase) -> Question:
        return Question("color", subject)

    def measure(self, word: str, subject: NounPhrase) -> Question:
        dimension = _DIMENSION_BY_NOUN.get(word) or lexer.DIMENSIONS.get(word, ("size", 1))[0]
        return Question("measure", subject, dimension=dimension)

    def distance(self, subject: NounPhrase, anchor: NounPhrase = ROBOT) -> Question:
        return Question("distance", *((anchor, subject) if subject == ROBOT else (subject, anchor)))

    def separation(self, *ends: NounPhrase) -> Question:
        return self.distance(ends[0], ends[-1])

    def last_seen(self, subject: NounPhrase) -> Question:
        return Question("last seen", subject)

    def first_seen(self, subject: NounPhrase) -> Question:
        return Question("first seen", subject)

    def change(self, *children: Any) -> Question:
        subject = find_child(children, NounPhrase, ANY_OBJECT)
        subject = add_constraints(subject, find_child(children, tuple, ()))
        event_kind = _EVENT_KIND_BY_WORD.get(find_child(children, str, "").rpartition(" ")[2], "")
        period = find_token(children, "PERIOD").removeprefix(lexer.PERIOD_PREFIX).replace("_", " ")
        return Question("change", subject, event_kind=event_kind, period=period)

    def former_site(self, anchor: NounPhrase) -> Constraints:
        return create_relation("in", anchor)

    def event(self, *words: str) -> str:
        return " ".join(words)

    def unrecorded_property(self, *children: Any) -> Question:
        return Question("unrecorded", find_child(children, NounPhrase, ANY_OBJECT))

    verify_statement = verify_existence
    choice = rank_by_side = PhraseRules.ranking


class SyntaxTreeBuilder(_QuestionRules):
    """The rules of instructions, and the dispatch to all rules."""

    @classmethod
    def build_node(cls, rule: str, children: Sequence[Any]) -> Any:
        """Return the node of `rule`. A rule without a method stands for its only child."""
        if rule.endswith("_relation"):
            return rule.removesuffix("_relation").replace("_", " ")
        if rule.endswith("_bound"):
            return Bound(1 if "lower" in rule else -1, rule.startswith("inclusive"))
        if method := getattr(cls(), rule, None):
            return method(*children)
        return children[0] if len(children) == 1 else " ".join(children)

    def instruction(self, steps: Steps = ()) -> Instruction:
        return Instruction(steps)

    def append_steps(self, *children: Steps | Token) -> Steps:
        return sum((child for child in children if isinstance(child, tuple)), ())

    def prepend_steps(self, second: Steps, first: Steps) -> Steps:
        return (*first, *second)

    def prepend_last_step(self, steps: Steps, earlier: Steps) -> Steps:
        return (*steps[:-1], *earlier, steps[-1])

    def go_to_start(self) -> Steps:
        return self.go((ROBOT,))

    def append_target(self, steps: Steps, *children: Any) -> Steps | None:
        last, target = steps[-1], children[-1]
        return None if last.kind == "between" else (*steps, replace(last, targets=(target,)))

    def append_destination(self, steps: Steps, target: Target) -> Steps:
        return (*steps, *self.go(target))

    def prepend_destination(self, target: Target, steps: Steps) -> Steps:
        return self.append_destination(steps, target)

    def insert_steps(self, steps: Steps, en_route: Steps) -> Steps:
        goal_indices = [index for index, step in enumerate(steps) if step.kind == "go"]
        index = goal_indices[-1] if goal_indices else len(steps)
        return (*steps[:index], *en_route, *steps[index:])

    def go(self, target: Target) -> Steps:
        return (Step("go", (target,)),)

    def pass_by(self, target: Target) -> Steps:
        return (Step("pass", (target,)),)

    def gap(self, *targets: Target) -> Steps:
        return (Step("between", targets),)

    def traverse(self, passage: Steps, destination: Target = ()) -> Steps:
        return (*passage, *self.go(destination)) if destination else passage

    def avoid_passage(self, passage: Steps) -> Steps:
        return (replace(passage[0], is_avoided=True),)

    def avoid_target(self, target: Target) -> Steps:
        return self.avoid_passage(self.pass_by(target))
