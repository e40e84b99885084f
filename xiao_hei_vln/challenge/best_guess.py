"""Fallbacks for a query that does not parse or match, since no answer scores nothing."""

import math
import re

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.graph.model import SceneGraph, SceneObject
from xiao_hei_vln.graph.noun_resolution import singularize_noun
from xiao_hei_vln.graph.query import Answer
from xiao_hei_vln.graph.query_parser import MAX_QUERY_LENGTH, parse_query
from xiao_hei_vln.graph.query_syntax import Instruction
from xiao_hei_vln.records import ObjectClass
from xiao_hei_vln.vocabulary.classes import Vocabulary

MAX_PHRASE_WORD_COUNT = 20
_COUNT = re.compile(r"\b(how many|number of|count)\b")
_MOTION = re.compile(
    r"\b(go|stop|then|path|route|way|pass|past|avoid|finish|end|drive|walk|move|head|towards?)\b"
)
_CLAUSE_SEPARATOR = re.compile(r"[,;.]|\b(?:then|but|while|until|way|and(?! (?:the|an?)\b))\b")
_NEGATION = re.compile(r"\b(avoid\w*|not|don't|never|without|away|clear of|out of|distance)\b")
_PASSAGE = re.compile(r"\b(pass\w*|past|path|via|through|along)\b")


def simplify_query(text: str, vocabulary: Vocabulary) -> str:
    """Return a query that parses, made of the parts of `text` that do; "object" if none does."""
    text = text[:MAX_QUERY_LENGTH].lower()
    if match := _COUNT.search(text):
        return _complete_query("count", text[match.end() :], vocabulary) or "how many objects"
    if not _MOTION.search(text):
        return _complete_query("find", text, vocabulary) or "object"
    steps = [_simplify_step(clause, vocabulary) for clause in _CLAUSE_SEPARATOR.split(text)]
    instruction = ", then ".join(filter(None, steps))
    return instruction if _parse_query(instruction) else "object"


def guess_object(answer: Answer, graph: SceneGraph, vocabulary: Vocabulary) -> SceneObject | None:
    """Return the best guess of `answer`; failing that, the object of `graph` that is most like
    its subject, by runner-up labels and then by size. None only if `graph` has no object.
    """
    if answer.best_guess:
        return answer.best_guess[0]
    noun = answer.resolved_nouns[0].resolved_noun if answer.resolved_nouns else ""
    object_class = vocabulary.find_class(noun) or ObjectClass(noun)

    def get_rank(scene_object: SceneObject) -> tuple[float, float, float]:
        label, length = object_class.label, max(*scene_object.size, 1e-3)
        probability = scene_object.names.get(label, 0) + scene_object.votes.get(label, 0)
        nearest_length = min(max(length, object_class.size[0]), object_class.size[1])
        return probability, -abs(math.log(length / nearest_length)), -scene_object.score

    return max(graph.objects, key=get_rank, default=None)


def _simplify_step(clause: str, vocabulary: Vocabulary) -> str:
    if any(isinstance(reading, Instruction) for reading in _parse_query(clause)):
        return clause.strip()
    is_avoided = bool(_NEGATION.search(clause))
    before_gap, _, gap = clause.partition("between")
    if gap and _find_phrase_start(before_gap.split(), vocabulary) is None:
        return _complete_query("do not " * is_avoided + "go between", gap, vocabulary)
    verb = "avoid" if is_avoided else "pass by" if _PASSAGE.search(clause) else "go to"
    return _complete_query(verb, clause, vocabulary)


def _complete_query(verb: str, text: str, vocabulary: Vocabulary) -> str:
    """Return `verb` with the longest phrase that parses from the first known noun of `text`."""
    words = re.findall(r"[\w'-]+", text)
    if (start := _find_phrase_start(words, vocabulary)) is None:
        return ""
    for end in range(min(len(words), start + MAX_PHRASE_WORD_COUNT), start, -1):
        query = " ".join([verb, "the", *words[start:end]])
        is_complete = words[end - 1] == "it" or _is_class(words[end - 2 : end], vocabulary)
        if (is_complete or _is_class(words[end - 1 : end], vocabulary)) and _parse_query(query):
            return query
    return ""


def _find_phrase_start(words: list[str], vocabulary: Vocabulary) -> int | None:
    """Return the index of the first noun of `vocabulary`, of one or two words, in `words`."""
    return next(
        (
            index
            for index in range(len(words))
            if any(_is_class(words[index : index + count], vocabulary) for count in (1, 2))
        ),
        None,
    )


def _is_class(words: list[str], vocabulary: Vocabulary) -> bool:
    phrase = " ".join(words)
    return bool(vocabulary.find_class(phrase) or vocabulary.find_class(singularize_noun(phrase)))


def _parse_query(text: str) -> tuple[object, ...]:
    """Return the readings of `text`; none if it does not parse."""
    try:
        return parse_query(text)
    except UserError:
        return ()
