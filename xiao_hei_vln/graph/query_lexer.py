"""Splits a query into normalized words, and holds the word classes that the grammar declares."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any

from lark import Token
from lark.lexer import Lexer

from xiao_hei_vln.graph.query_syntax import Dimension, Measure

MAX_NOUN_WORD_COUNT = 5

COLORS = {
    name: name
    for name in "black white gray red orange yellow green blue purple pink brown beige".split()
}
COLORS |= {"grey": "gray", "silver": "gray", "maroon": "red", "violet": "purple", "navy": "blue"}
COLORS |= {"tan": "beige", "cream": "beige"}
EMPTY_WORDS = ("empty", "free", "vacant", "unoccupied")
# The dimension and the sign of each gradable adjective, in its three degrees.
_GRADABLE_ADJECTIVES: dict[str, tuple[Dimension, int]] = {
    "big bigger biggest": ("size", 1),
    "large larger largest": ("size", 1),
    "small smaller smallest": ("size", -1),
    "little littler littlest": ("size", -1),
    "tiny tinier tiniest": ("size", -1),
    "tall taller tallest": ("height", 1),
    "short shorter shortest": ("height", -1),
    "long longer longest": ("length", 1),
    "wide wider widest": ("length", 1),  # furniture is as wide as its longer horizontal side
    "narrow narrower narrowest": ("length", -1),
    "deep deeper deepest": ("width", 1),
    "high higher highest": ("elevation", 1),
    "low lower lowest": ("elevation", -1),
}
DIMENSIONS, COMPARATIVES, _SUPERLATIVES = (
    {degrees.split()[degree]: scale for degrees, scale in _GRADABLE_ADJECTIVES.items()}
    for degree in range(3)
)
SUPERLATIVES: dict[str, tuple[Measure, int]] = {
    **_SUPERLATIVES,
    "leftmost": ("bearing", 1),
    "rightmost": ("bearing", -1),
    "topmost": ("elevation", 1),
    "top": ("elevation", 1),
    "bottom": ("elevation", -1),
}
# "first" is a keyword of instructions, and is the default rank.
ORDINALS = {"second": 2, "2nd": 2, "third": 3, "3rd": 3, "fourth": 4, "4th": 4, "fifth": 5}
METERS_PER_UNIT = {
    unit: meters
    for units, meters in (
        ("m meter meters metre metres", 1.0),
        ("cm centimeter centimeters centimetre centimetres", 0.01),
        ("mm millimeter millimeters millimetre millimetres", 0.001),
        ("km kilometer kilometers kilometre kilometres", 1000.0),
        ("ft foot feet", 0.3048),
        ("inch inches", 0.0254),
    )
    for unit in units.split()
}
_TERMINAL_BY_WORD = {
    word: terminal
    for terminal, words in (
        ("DIMENSION", DIMENSIONS),
        ("COMPARATIVE", COMPARATIVES),
        ("SUPERLATIVE", SUPERLATIVES),
        ("ORDINAL", ORDINALS),
        ("UNIT", METERS_PER_UNIT),
        # No rule has this terminal, so that these words are never taken for a noun.
        ("UNSUPPORTED", ("why", "unless", "they", "he", "she")),
    )
    for word in words
}
NUMBER_WORDS = {
    word: value
    for value, word in enumerate(
        "two three four five six seven eight nine ten eleven twelve".split(), 2
    )
}
_CANONICAL_WORDS = {word: str(value) for word, value in NUMBER_WORDS.items()}
_CANONICAL_WORDS |= {"nearest": "closest", "nearer": "closer", "furthest": "farthest"}
_CANONICAL_WORDS |= {"further": "farther", "colour": "color", "colours": "colors", "&": "and"}
_CANONICAL_WORDS |= {"having": "with", "#": "id", "anyone": "person", "someone": "person"}
_CANONICAL_WORDS |= {"anybody": "person", "somebody": "person", "each": "every"}
_CANONICAL_WORDS |= {"whereabouts": "where", "telly": "tv", "anyplace": "anywhere"}
_SPELL_CHECKED_WORDS = "closest nearest farthest furthest between beneath underneath".split()
_SUBSTITUTIONS = (
    (r"\b(what|where|that|there|it|how|colou?r|room|size)'s\b|\b(what|where)s\b", r"\1\2 is"),
    (r"\b(who|when)'s\b", r"\1 is"),
    (r"\b(what|that) is been\b", r"\1 has been"),
    # A negative question has the answer of the positive one.
    (r"^\W*(is|are|was|were|do|does|did|has|have)n'?t\b", r"\1"),
    (r"\b(is|are|do|does|has|have)n'?t\b", r"\1 not"),
    (r"\b(i|you|we)'ve\b", r"\1 have"),
    (r"\b(you|we)'re\b", r"\1 are"),
    (r"\bi'd\b", "i would"),
    (
        r"\b(the|my|your|that|this) ((?:\w+ ){0,3}\w+?)'s? "
        r"(colou?r|size|dimensions|height|length|width|depth|location|position)\b",
        r"the \3 of \1 \2",
    ),
    (r"\b(can'?t|cannot)\b", "can not"),
    (r"\bi'm\b", "i am"),
    (r"\bi am thirsty\b", "something to drink"),
    (r"\bi am hungry\b", "something to eat"),
    (r"\bi am tired\b", "somewhere to rest"),
    (r"\b(what|which) (kind|type|sort)s? of\b", r"\1"),
    (r"\bhow many met(er|re)s\b(?! (tall|high|long|wide|deep))", "how far"),
    (r"\bhow many met(?:er|re)s (?=tall|high|long|wide|deep)", "how "),
    (r"\bwhichever ((?:\w+ ){1,4}?)(?:is|are)\b", r"the \1that is"),
    (r"^\W*1[.)] ", ""),  # a numbered list of steps
    (r"(?<=[.;,\n]) ?[2-9][.)] (?=\w)", " then "),
    (r"^who\b", "which person"),
    (r"\bmy glasses\b", "my eye glasses"),
    (r"\bcloset to\b", "closest to"),
    (r"\b(the|is) first (?=\w+est\b)", r"\1 "),
    (rf"(?<=\d)({'|'.join(METERS_PER_UNIT)})\b", r" \1"),
    # Politeness and emphasis, which constrain nothing.
    (r"^\W*((hey|hi|hello|ok|okay)\b\W*(robot\b)?|robot,)", ""),
    (
        r",? ?\b(please|thanks|thank you|currently|(right )?now|exactly|roughly|also|still|else"
        r"|at (the|this) moment|at present|actually|really|approximately|precisely|by any chance"
        r"|for (me|us)(?=\W*$)|again(?=\W*$)|at all(?=\W*$)|happen to)\b",
        "",
    ),
    (r"^\W*(so|and|well|sorry|excuse me|quick question)\b\W*", ""),
    (r"(?<=\w)(?<!\bthere)(?<!\bfind) (anywhere|somewhere)\b(?=\W*$| (in|near|on|around)\b)", ""),
)
PERIOD_PREFIX = "period="
_PERIOD = re.compile(
    r"\b(since\b.+?(?=\W*$| (in|on|near)\b)|(in|over|during|within) the (last|past) (\w+ )?"
    r"(second|minute|hour|day|week|month|year)s?|yesterday|today|recently|lately|overnight"
    r"|last night|this (morning|afternoon|evening|week))\b"
)
_NUMBER = r"-?\d*\.?\d+"
_WORD = re.compile(rf"(?<![^\s#(]){_NUMBER}(?![^\s,.;:!?)-])|[,#&]|[^\s,#&.;:!?()\"\u201c\u201d-]+")


class WordLexer(Lexer):
    """Gives Lark one token for each line of its input."""

    def __init__(self, configuration: Any) -> None:
        keywords = {terminal.pattern.value: terminal.name for terminal in configuration.terminals}
        self._terminal_by_word = _TERMINAL_BY_WORD | keywords

    def lex(self, text: str) -> Iterator[Token]:  # type: ignore[override, unused-ignore]
        """Yield a keyword, a word class, a NUMBER, a PERIOD or a WORD for each line of `text`."""
        for word in text.splitlines():
            default = "NUMBER" if re.fullmatch(_NUMBER, word) else "WORD"
            default = "PERIOD" if word.startswith(PERIOD_PREFIX) else default
            yield Token(self._terminal_by_word.get(word, default), word)


def split_words(text: str, keywords: set[str], is_known_noun: Callable[[str], bool]) -> list[str]:
    """Return the canonical words of `text`. A known noun of several words is joined by "_".

    A comma between two list items becomes "and". `keywords` are the grammar's literal words.
    """
    text = unicodedata.normalize("NFC", text).lower().replace("\u2019", "'").replace("_", " ")
    for pattern, replacement in _SUBSTITUTIONS:
        text = re.sub(pattern, replacement, text)
    text = _PERIOD.sub(lambda match: PERIOD_PREFIX + re.sub(r"\W+", "_", match[0]), text)
    tokens = [token for token in (match.strip("'") for match in _WORD.findall(text)) if token]
    words: list[str] = []
    while tokens:
        word_count = next(
            (
                count
                for count in range(min(MAX_NOUN_WORD_COUNT, len(tokens)), 0, -1)
                if is_known_noun(" ".join(tokens[:count]))
            ),
            0,
        )
        word = "_".join(tokens[: word_count or 1])
        del tokens[: word_count or 1]
        if not word_count and word not in keywords and word not in _CANONICAL_WORDS:
            word = (difflib.get_close_matches(word, _SPELL_CHECKED_WORDS, 1, 0.85) or [word])[0]
        if word != ",":
            words.append(_CANONICAL_WORDS.get(word, word))
        elif (
            words
            and is_known_noun(words[-1])
            and tokens
            and (tokens[0] in ("the", "a", "an") or tokens[0] not in keywords)
        ):
            words.append("and")
    return words
