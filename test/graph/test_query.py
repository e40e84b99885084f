import json
from contextlib import suppress

import numpy as np
import pytest

from support.object_factories import make_scene_objects
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.graph.embedding_search import EmbeddingSearch
from xiao_hei_vln.graph.model import Room, SceneGraph
from xiao_hei_vln.graph.query import Answerer
from xiao_hei_vln.graph.query_parser import parse_query
from xiao_hei_vln.graph.relations import compute_relations
from xiao_hei_vln.graph.serialization import load_graph
from xiao_hei_vln.pipeline.dynamic_vocabulary import DynamicVocabulary
from xiao_hei_vln.records import ObjectEmbedding
from xiao_hei_vln.vocabulary.classes import load_vocabulary

PILLOW_SIZE = (0.4, 0.2, 0.4)
ROOM_OBJECTS = make_scene_objects(
    ("sofa", (0, 0, 0.4), (2, 0.9, 0.8)),
    ("pillow", (-0.6, 0, 0.65), PILLOW_SIZE, {"color": "red"}),
    ("pillow", (0.6, 0, 0.65), PILLOW_SIZE, {"color": "blue"}),
    ("picture", (0, 0.5, 1.5), (0.8, 0.03, 0.5)),
    ("armchair", (5, 0, 0.45), (0.8, 0.8, 0.9)),
    ("pillow", (5, 0, 0.65), PILLOW_SIZE, {"color": "red"}),
    ("round table", (2.6, 0, 0.35), (0.8, 0.8, 0.7)),
    ("book", (2.5, 0, 0.72), (0.2, 0.15, 0.04)),
    ("table", (2.6, -4, 0.35), (2, 1, 0.7)),
    ("ball", (2.6, -4, 0.1), (0.2, 0.2, 0.2)),
)
ask_default_graph = Answerer(
    SceneGraph(
        objects=ROOM_OBJECTS, relations=compute_relations(ROOM_OBJECTS), looked_for=("piano",)
    )
).ask


@pytest.mark.parametrize(
    ("text", "expected_ids"),
    [
        ("the pillow closest to the book", {2}),
        ("Find the second closest pillow to the book.", {5}),
        ("the cushion that is furthest from the books", {1}),
        ("How many pillows are on the couch under the paintings?", {1, 2}),
        ("how many pillows are red", {1, 5}),
        ("the red pilow on the sofa", {1}),
        ("Count the number of chairs with pillows on them", {4}),
        ("the pillow on the sofa that is closet to the armchair", {2}),
        ("the table between the sofa and the chair", {6}),
        ("the big table", {8}),
        ("the ball under the table", {9}),
        ("how many tables are there in the room", {6, 8}),
        ("the table near the sofa with a picture above it", set()),
        ("the book on the table near the sofa", set()),
        ("the pillow on the floor", set()),
    ],
)
def test_query_returns_expected_object_ids(text, expected_ids):
    assert {scene_object.id for scene_object in ask_default_graph(text).objects} == expected_ids


def test_unmatched_reference_query_uses_alternative_labels_with_uncertain_status():
    objects = make_scene_objects(
        ("table", (0, 0, 0.35), (2, 1, 0.7)),
        ("speaker", (0, 0, 0.8), (0.2, 0.1, 0.2), {"names": {"speaker": 0.8, "clock": 0.1}}),
        ("clock", (4, 0, 2), (0.3, 0.05, 0.3)),
    )
    ask = Answerer(SceneGraph(objects=objects, relations=compute_relations(objects))).ask
    answer = ask("the clock on the table")
    assert (answer.status, [scene_object.id for scene_object in answer.objects]) == (
        "uncertain",
        [1],
    )
    assert ask("the clock closest to the table").objects[0].id == 2
    assert ask("how many clocks are on the table").status == "none"
    assert ask("the vase on the table").status == "none"


def test_status_distinguishes_absent_from_unsearched_classes():
    assert [ask_default_graph(text).status for text in ("the piano", "the guitar", "the sofa")] == [
        "none",
        "not looked for",
        "found",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "why is the sky blue",
        "the other chair",
        "the second chair",
        "neither red nor blue pillows",
        "are there no chairs",
        "pillow on",
        "how many chairs are left",
        "go to",
        "b c " * 100,
        "a " * 400,
        "cup" + " on cup" * 20,
    ],
)
def test_unparsable_query_raises_user_error(text):
    with pytest.raises(UserError):
        ask_default_graph(text)


def test_random_query_returns_valid_ids_or_raises_user_error(rng):
    words = "the pillow on with it between and closest to second how many red big of".split()
    words += "floor 🙂 sofa is what not me left wall 2 m than taller where far go room".split()
    for _ in range(40):
        with suppress(UserError):
            assert {
                scene_object.id
                for scene_object in ask_default_graph(
                    " ".join(rng.choice(words, rng.integers(1, 7)))
                ).objects
            } <= set(range(-1, 10))


def test_challenge_queries_parse_and_return_reference_answers(shared_data_directory):
    scenes = {
        scene["scene"]: scene
        for scene in json.loads((shared_data_directory / "challenge/questions.json").read_text())
    }
    for scene in scenes.values():
        assert parse_query(scene["count_question"])[0].kind == "count"
        assert {parse_query(text)[0].kind for text in scene["reference_questions"]} == {"find"}
    ask, hotel_scene = (
        Answerer(load_graph(shared_data_directory / "challenge/hotel_room_1_object_list.txt")).ask,
        scenes["hotel_room_1"],
    )
    assert len(ask(hotel_scene["count_question"]).objects) == 4
    assert [ask(text).objects[0].id for text in hotel_scene["reference_questions"]] == [72, 19]


def test_queries_support_room_containment_and_room_counts():
    rooms = (
        Room(-1, "living room", (1, 0, 1), (6, 4, 2), 0, (0, 1, 2, 3, 6, 7)),
        Room(-2, "bedroom", (5, 0, 1), (2, 4, 2), 0, (4, 5)),
    )
    ask = Answerer(
        SceneGraph(objects=ROOM_OBJECTS, relations=compute_relations(ROOM_OBJECTS), rooms=rooms)
    ).ask
    for text, expected_ids in (
        ("the red pillow in the bedroom", [5]),
        ("how many tables are in the lounge", [6]),
        ("how many rooms are there", [-2, -1]),
        ("the room with an armchair in it", [-2]),
        ("the pillows in the room with a book in it", [1, 2]),
        ("the sofa in the kitchen", []),
    ):
        assert sorted(scene_object.id for scene_object in ask(text).objects) == expected_ids
    assert ask("the sofa in the kitchen").status == "none"
    assert ask_default_graph("the sofa in the kitchen").status == "not looked for"


def test_embedding_search_runs_only_for_unresolved_phrases_and_is_cached():
    embeddings = {index: ObjectEmbedding(np.eye(10)[index], 0.1) for index in range(10)}
    match_by_phrase = {"velvet pillow": (2, 0.12), "hookah": (9, 0.12), "unicorn": (None, 0)}
    match_by_phrase["key"] = (9, 0.09)  # less similar than the object's own label
    embedded_phrases = []

    def embed_texts(phrases):
        embedded_phrases.extend(phrases)
        matches = map(match_by_phrase.get, phrases)
        return np.array([value * (np.arange(10) == object_id) for object_id, value in matches])

    graph = SceneGraph(
        objects=ROOM_OBJECTS, relations=compute_relations(ROOM_OBJECTS), looked_for=("piano",)
    )
    ask = Answerer(graph, search=EmbeddingSearch(embeddings, embed_texts, 0.06)).ask

    def summarize_answer(text):
        reply = ask(text).to_dict()
        return reply["status"], reply["ids"], reply["best_guess"]

    assert [len(ask(text).objects) for text in ("cushions", "the piano")] == [3, 0]
    assert summarize_answer("leather sofa") == ("cannot tell", [], [0])
    assert embedded_phrases == []
    for _ in range(2):
        assert summarize_answer("the velvet pillows") == ("cannot tell", [], [2])
        assert summarize_answer("the hookah under the table") == ("uncertain", [9], [9])
        assert summarize_answer("the unicorn") == ("not looked for", [], [])
        assert summarize_answer("where are my keys") == ("not looked for", [], [9])
    assert embedded_phrases == list(match_by_phrase)


def test_query_nouns_are_added_to_vocabulary_once_as_full_phrases():
    dynamic_vocabulary = DynamicVocabulary(load_vocabulary())
    assert (
        dynamic_vocabulary.add_query_nouns(
            ask_default_graph("the pillows on the couch in the bedroom")
        )
        is None
    )
    assert dynamic_vocabulary.priority_labels == {"pillow", "sofa"}
    answer = ask_default_graph("the calligraphy paintings between the samovar and the easel")
    prompts = dynamic_vocabulary.add_query_nouns(answer).detector_prompts
    added_labels = {
        prompt: prompts[prompt].label
        for prompt in prompts.keys() - dynamic_vocabulary.base_vocabulary.detector_prompts.keys()
    }
    assert added_labels == {
        "calligraphy painting": "picture",
        "samovar": "samovar",
        "easel": "easel",
    }
    assert dynamic_vocabulary.add_query_nouns(answer) is None
    assert prompts["samovar"].rare


@pytest.mark.parametrize(
    "text", ["object 24", "where is 3", "something to juggle", "the chair near the wall", "stop"]
)
def test_words_that_name_no_class_are_not_added_to_vocabulary(text):
    assert DynamicVocabulary(load_vocabulary()).add_query_nouns(ask_default_graph(text)) is None
