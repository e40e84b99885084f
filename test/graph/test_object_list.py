"""Tests of object lists and CSV tables as editors and spreadsheets save them."""

import csv
import io
import random

import pytest

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.graph.model import SceneObject
from xiao_hei_vln.graph.object_list import COLUMNS, parse_objects

NUMBERS = "1 0.5 -2 0.7 0.4 0.2 0.3 0"
HEADER = ",".join(COLUMNS)
ROW = NUMBERS.replace(" ", ",")


@pytest.mark.parametrize(
    "text",
    [
        f'{NUMBERS} "dining table"',
        f"{NUMBERS} 'dining table'",
        f"{NUMBERS} \u201cdining table\u201d",
        f"{NUMBERS} \u2018dining table\u2019 # it's mine",
        f"{NUMBERS} dining_table # note",
        f'{NUMBERS} "Dining_Table.002" # the "big" one',
        f'{NUMBERS} """dining table"""\t\t',
        f'"{NUMBERS} ""dining table"""',
        f'{NUMBERS.replace(".", ",").replace("-", chr(0x2212))} "dining table"',
        f"{' '.join(COLUMNS)}\n{NUMBERS} dining table",
        f'{ROW},"dining table",,\n,,,',
        f"{HEADER}\n{ROW},dining table",
        f'Survey of room 3\n\n{HEADER.upper()},notes\n{ROW}, dining table ,"a\n2, c"\n,,,,\n',
        f"{HEADER}\n{HEADER}\n{ROW},dining table",
        f"{HEADER},score\n{ROW},dining table,",
        "sep=;\nlabel;yaw (rad);id;cx [m];cy;cz;length;width;height\r\n"
        "dining table;0;1;0,5;-2;0,7;0,4;0,2;0,3",
        f",{HEADER}\n0,{ROW},dining table".replace(",", "\t"),
    ],
)
def test_saved_form_gives_the_clean_object(text):
    expected = SceneObject(1, "dining table", (0.5, -2, 0.7), (0.4, 0.2, 0.3))
    assert parse_objects(text) == (expected,)


@pytest.mark.parametrize(
    ("text", "expected_label"),
    [
        ('"cafe\u0301"', "caf\u00e9"),
        ("कुर्सी", "कुर्सी"),
        ('"2 seater sofa"', "2 seater sofa"),
        ("3d printer", "3d printer"),
        ("chair 2", "chair 2"),
        ('"27" monitor"', '27" monitor'),
        ("'child's chair'", "child's chair"),
    ],
)
def test_label_text_is_preserved(text, expected_label):
    assert parse_objects(f"{NUMBERS} {text}")[0].label == expected_label


@pytest.mark.parametrize(
    "line",
    [
        f'{NUMBERS} 0.9 "pillow"',
        f"{NUMBERS} 0.9 pillow",
        f'{NUMBERS} "pillow" 0.9',
        f"{NUMBERS} pillow 0.9",
        f'{NUMBERS} "pillow" "red"',
        f'0 {NUMBERS} "pillow"',
        f'{NUMBERS} 0 0 1 "pillow"',
        f'{NUMBERS} "pillow" {NUMBERS} "lamp"',
        f"{NUMBERS} pillow {NUMBERS} lamp",
        f'{NUMBERS} "pillow',
        f'{NUMBERS} ""',
        f"0,{ROW},pillow",
        '1 1,200 0 0.7 1 1 1 0 "pillow"',
    ],
)
def test_extra_or_missing_column_error_names_the_line(line):
    with pytest.raises(UserError, match=r"^line 2: "):
        parse_objects(f"# boxes\n{line}")


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (" \n", "empty"),
        (HEADER.replace("yaw", "yaw (deg)"), "line 1: .* named yaw "),
        (f"{HEADER},cx", "line 1: .* named cx "),
        (f"{HEADER}\n{ROW}", "line 2: expected 9 cells, got 8"),
        (f"{HEADER}\n{ROW.replace('.', ',')},bed", "line 2: expected 9 cells, got 14"),
        (f"{HEADER}\n\n{ROW.replace('-2', 'n/a')},bed", "line 3: .*'n/a'"),
        (f'{HEADER}\n{ROW},"bed\n{ROW},cup\n', "unclosed quote"),
    ],
)
def test_invalid_table_error_states_cause(text, expected_message):
    with pytest.raises(UserError, match=expected_message):
        parse_objects(text)


@pytest.mark.parametrize("cell", ["5,412,300.5", "5.412.300,5", "5\u00a0412\u00a0300,5"])
def test_digit_grouping_is_removed(cell):
    assert parse_objects(f'{HEADER}\n1,"{cell}",0,0,1,1,1,0,tree')[0].center[0] == 5412300.5


def test_header_or_comment_alone_is_an_empty_list():
    assert parse_objects(HEADER) == parse_objects("# no objects") == ()


@pytest.mark.parametrize("seed", range(20))
def test_table_round_trips_in_any_column_order_and_dialect(seed):
    rng = random.Random(seed)
    columns = rng.sample([*COLUMNS, "score"], 10)
    stream = io.StringIO()
    writer = csv.DictWriter(
        stream,
        columns,
        delimiter=rng.choice(",;\t"),
        quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    )
    writer.writeheader()
    expected = []
    for object_id, label in enumerate(['a "b", c; d', "#1 box", "7"]):
        values = [rng.uniform(0, 9) for _ in range(8)]
        writer.writerow(
            dict(zip([*COLUMNS, "score"], [object_id, *values[:7], label, values[7]], strict=True))
        )
        expected.append(
            SceneObject(object_id, label, tuple(values[:3]), tuple(values[3:6]), *values[6:])
        )
    assert parse_objects(stream.getvalue()) == tuple(expected)
