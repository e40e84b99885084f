"""Parses boxes from text: the challenge's object list format, and CSV with a header."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.vocabulary.classes import normalize_phrase

COLUMNS = ("id", "cx", "cy", "cz", "length", "width", "height", "yaw", "label")
MAX_HEADER_LINE_NUMBER = 20

_Record = tuple[int, Sequence[str]]  # line number; the `COLUMNS` cells, then the score if any
_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?"
# Numbers in a label that come from extra columns, or from a second record on the line.
_NUMBER_RUN = re.compile(rf"\s(?:{_NUMBER}\s+){{3}}", re.IGNORECASE)
_UNQUOTED_EXTRA_COLUMN = re.compile(rf'^{_NUMBER}(\s|$)|\s-?\d+[.,]\d+$|["“”]', re.IGNORECASE)
# Digit groups are unambiguous if a different decimal mark follows them, as in 1,200.5.
_GROUPED_NUMBER = re.compile(r"\s*-?\d{1,3}([,.'\s])\d{3}(\1\d{3})*(?!\1)[.,]\d+\s*")
_SPREADSHEET_ROW = re.compile(r'"?-?\d+"?([,;])|"-?\d+"([\t ])|"')
_QUOTE_GROUPS = ('"“”„', "'‘’")  # noqa: RUF001


@lru_cache(maxsize=4096)
def normalize_label(label: str) -> str:
    """Return `label` as a normalized NFC phrase, without a Blender suffix such as `.002`."""
    return normalize_phrase(re.sub(r"\.\d{3}$", "", unicodedata.normalize("NFC", label.strip())))


def parse_objects(text: str) -> tuple[SceneObject, ...]:
    """Parse an object list or a CSV table. Raise UserError, with the line number, if invalid."""
    if not text.strip():
        raise UserError("the file is empty; a list of no objects needs a header or a `#` comment")
    records = list(_iter_records(text.replace("\u2212", "-")))  # the typographic minus sign
    # A comma is a decimal mark only if no number has a point: otherwise 1,200 is ambiguous.
    has_point = any("." in cell for _, cells in records for cell in cells[1:8])
    objects = []
    for line_number, cells in records:
        numbers = [*cells[:8], *cells[9:]]
        if not has_point:
            numbers = [cell.replace(",", ".") for cell in numbers]
        try:
            object_id = int(numbers[0].strip().removesuffix(".0"))
            x, y, z, length, width, height, yaw, *score = map(float, numbers[1:])
        except ValueError as error:
            raise UserError(
                f"line {line_number}: expected an integer id and plain numbers, "
                f"got {str(error).partition(': ')[2][:80]}"
            ) from error
        if not (label := normalize_label(cells[8])):
            raise UserError(f"line {line_number}: the label is empty")
        objects.append(
            SceneObject(
                object_id,
                label,
                (x, y, z),
                (length, width, height),
                yaw,
                score[0] if score else 1.0,
            )
        )
    return tuple(objects)


def _iter_records(text: str) -> Iterator[_Record]:
    """Yield the records of a table if `text` has a header, and of an object list otherwise."""
    lines = io.StringIO(text, newline=None)
    for line_number, line in enumerate(islice(lines, MAX_HEADER_LINE_NUMBER), 1):
        if line.lstrip().startswith("#") or re.match(r'[\s"]*-?\d+[\s",;]+-?[\d.]', line):
            continue
        for delimiter in ",;\t ":
            names = list(map(_normalize_column_name, _split_cells(line, delimiter, line_number)))
            if len(set(names) & set(COLUMNS)) >= 4:
                if delimiter == " " and tuple(names) == COLUMNS:
                    return _iter_list_records(lines, line_number + 1)
                return _iter_table_records(lines, line_number, names, delimiter)
    lines.seek(0)
    return _iter_list_records(lines, 1)


def _normalize_column_name(name: str) -> str:
    return re.sub(r"\s*[(\[](m|rad)[)\]]$", "", name.strip().lower())


def _remove_digit_grouping(cell: str) -> str:
    return cell.replace(match[1], "") if (match := _GROUPED_NUMBER.fullmatch(cell)) else cell


def _split_cells(line: str, delimiter: str, line_number: int) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise UserError(f"line {line_number}: {error}") from error


def _iter_table_records(
    lines: Iterator[str], header_line_number: int, names: list[str], delimiter: str
) -> Iterator[_Record]:
    columns = [*COLUMNS, *(["score"] if "score" in names else [])]
    if invalid_names := [name for name in columns if names.count(name) != 1]:
        raise UserError(
            f"line {header_line_number}: the header needs exactly one column named "
            f"{', '.join(invalid_names)} (in meters and radians); it has {', '.join(names)[:200]}"
        )
    indices = [names.index(name) for name in columns]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            line_number = header_line_number + reader.line_num
            if not "".join(cells).strip() or (cells[0].startswith("#") and indices[8]):
                continue
            if len(cells) <= max(indices) or "".join(cells[len(names) :]).strip():
                raise UserError(
                    f"line {line_number}: expected {len(names)} cells, got {len(cells)}"
                )
            record = [cells[index] for index in indices]
            if [record[0].strip().lower(), record[8].strip().lower()] == ["id", "label"]:
                continue  # the header of a concatenated file
            if "\n" in record[8].strip():
                raise UserError(
                    f"line {line_number}: a label spans lines, or has an unclosed quote"
                )
            record[1:8] = map(_remove_digit_grouping, record[1:8])
            yield line_number, record if record[-1].strip() else record[:9]
    except csv.Error as error:
        raise UserError(f"line {header_line_number + reader.line_num}: {error}") from error


def _iter_list_records(lines: Iterator[str], first_line_number: int) -> Iterator[_Record]:
    for line_number, raw_line in enumerate(lines, first_line_number):
        line = raw_line.strip().rstrip(",;")
        if not line or line.startswith(("#", '"#')):
            continue
        cells = line.split(maxsplit=8)
        if match := _SPREADSHEET_ROW.match(line):
            cells = _split_cells(line, match[1] or match[2] or ",", line_number)
            if len(cells) == 1:  # the whole line was saved as one cell
                cells = cells[0].split(maxsplit=8)
        if len(cells) != len(COLUMNS) or (label := _parse_label(cells[8].strip())) is None:
            raise UserError(
                f'line {line_number}: expected `{" ".join(COLUMNS[:8])} "label"`, '
                f"got {line[:120]!r}"
            )
        yield line_number, (*cells[:8], label)


@lru_cache(maxsize=4096)
def _parse_label(text: str) -> str | None:
    """Return the label in `text` without quotes or comment; None if `text` holds other columns."""
    if text.startswith('"""'):  # a quoted label that a spreadsheet quoted again
        text = text.replace('"""', '"').replace('""', '"')
    quotes = next((group for group in _QUOTE_GROUPS if text.startswith(tuple(group))), "")
    if not quotes:
        label = text.partition("#")[0].strip()
        return None if _UNQUOTED_EXTRA_COLUMN.search(label) or _NUMBER_RUN.search(label) else label
    # The closing quote is the first before a comment or the end that leaves inner quotes paired.
    ends = [match.end() for match in islice(re.finditer(rf".[{quotes}](?=\s*(#|$))", text), 10)]
    labels = [text[1 : end - 1] for end in ends]
    if not labels:
        return None
    label = next((label for label in labels if sum(map(label.count, quotes)) % 2 == 0), labels[-1])
    has_second_string = re.search(rf"^[^{quotes}]*\S[{quotes}]\s+([-.\d]+\s+)*[{quotes}]", label)
    return None if has_second_string or _NUMBER_RUN.search(label) else label
