"""Parses a question or an instruction with the grammar in `data/query.lark`."""

import itertools
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Any

from lark import Lark, Token
from lark.exceptions import UnexpectedInput

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.files import DATA_DIRECTORY
from xiao_hei_vln.graph.query_lexer import WordLexer, split_words
from xiao_hei_vln.graph.query_syntax import Instruction, NounPhrase, Question
from xiao_hei_vln.graph.query_tree_builder import SyntaxTreeBuilder

MAX_QUERY_LENGTH = 500
# The number of readings grows exponentially with the clauses of one noun phrase.
MAX_CLAUSE_COUNT = 6
MAX_READING_COUNT = 5000
MAX_NAME_WORD_COUNT = 8  # a noun and its adjectives

_CLAUSE_WORDS = set(
    "on atop upon in inside within above over below under beneath underneath near next close "
    "adjacent beside by around at against touching left right ahead behind facing opposite across "
    "between closest farthest closer farther than far with without containing holding except "
    "besides apart has have contains contain holds hold".split()
)
_STEP_WORDS = set(
    "go move drive walk head navigate proceed return stop pass take avoid avoiding then".split()
)


def parse_query(
    text: str, is_known_noun: Callable[[str], bool] = lambda noun: False
) -> tuple[Question | Instruction, ...]:
    """Return the readings of `text`, those that attach clauses to the nearest noun first.

    A phrase that satisfies `is_known_noun` is one noun even if it contains a keyword. Raises
    UserError if `text` exceeds a limit or does not match the grammar.
    """
    if len(text) > MAX_QUERY_LENGTH:
        raise UserError(f"the query has {len(text)} characters; the limit is {MAX_QUERY_LENGTH}")
    parser = _load_parser()
    keywords = {terminal.pattern.value for terminal in parser.terminals}
    words = split_words(text, keywords, is_known_noun)
    runs = itertools.groupby(words, lambda word: word in keywords)
    if any(len([*run]) > MAX_NAME_WORD_COUNT for is_keyword, run in runs if not is_keyword):
        raise _make_parse_error(text, f"a noun with more than {MAX_NAME_WORD_COUNT} words")
    if _count_clauses(words) > MAX_CLAUSE_COUNT:
        raise _make_parse_error(text, f"more than {MAX_CLAUSE_COUNT} relation clauses")
    try:
        readings = _parse_words(tuple(words))
    except UnexpectedInput as error:
        token = getattr(error, "token", "")
        reason = f"unexpected word {str(token)!r}" if token else "the sentence is incomplete"
        raise _make_parse_error(text, reason) from error
    if instructions := [reading for reading in readings if isinstance(reading, Instruction)]:
        return tuple(sorted(instructions, key=_get_instruction_key))
    if not readings:
        raise _make_parse_error(text, "unsupported syntax")
    return tuple(sorted(readings, key=lambda question: _get_attachment_key(question.subject)))


@cache
def _load_parser() -> Lark:
    grammar = (DATA_DIRECTORY / "query.lark").read_text()
    return Lark(grammar, lexer=WordLexer, ambiguity="explicit", maybe_placeholders=False)


@lru_cache(8)  # a query that the node follows is parsed again for each new graph
def _parse_words(words: tuple[str, ...]) -> tuple[Any, ...]:
    return tuple(_build_readings(_load_parser().parse("\n".join(words)), {}))


def _count_clauses(words: Iterable[str]) -> int:
    """Return the most clauses or conjunctions in `words` between two verbs of an instruction."""
    counts = [0]
    for is_step, group in itertools.groupby(words, _STEP_WORDS.__contains__):
        step_words = [] if is_step else list(group)
        counts += [
            sum(word in _CLAUSE_WORDS for word in step_words) - step_words.count("it"),
            sum(word in ("and", "or") for word in step_words),
        ]
    return max(counts)


def _build_readings(node: Any, readings_by_node: dict[int, list[Any]]) -> list[Any]:
    """Return the distinct syntax trees of the ambiguous parse tree `node`."""
    if isinstance(node, Token):
        return [node]
    if id(node) in readings_by_node:
        return readings_by_node[id(node)]
    children = [_build_readings(child, readings_by_node) for child in node.children]
    readings: Iterable[Any]
    if node.data == "_ambig":
        readings = itertools.chain(*children)
    elif node.data == "target":
        # Readings stay local to one target, so that they do not multiply across the steps.
        readings = [tuple(sorted(children[0], key=_get_attachment_key)) or None]
    else:
        readings = (
            SyntaxTreeBuilder.build_node(node.data, arguments)
            for arguments in itertools.product(*children)
        )
    readings = list(itertools.islice(readings, MAX_READING_COUNT + 1))
    if len(readings) > MAX_READING_COUNT:
        raise UserError(f"the query has more than {MAX_READING_COUNT} readings; shorten it")
    readings_by_node[id(node)] = [item for item in dict.fromkeys(readings) if item is not None]
    return readings_by_node[id(node)]


def _get_instruction_key(instruction: Instruction) -> tuple[int, list[bool]]:
    """Return a sort key that prefers few steps, and then passages before goals.

    So "the vase between A and B" is one goal, and "go to A, passing B" passes B first.
    """
    return len(instruction.steps), [step.kind == "go" for step in instruction.steps]


def _get_attachment_key(phrase: NounPhrase) -> list[int]:
    """Return a sort key that is lowest if each clause attaches to the nearest noun."""
    return [-depth for nested, depth in phrase.iter_phrases() if nested.noun]


def _make_parse_error(text: str, reason: str) -> UserError:
    return UserError(
        f"cannot parse query {text!r} ({reason}); expected a form like 'what is on the table', "
        "'the pillow closest to the book' or 'go to the sofa'"
    )
