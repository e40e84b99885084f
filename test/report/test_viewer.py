"""Tests of `report.html` in a browser, with mouse, keyboard and touch input."""

import io
import itertools
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from support import furnished_room
from support.furnished_room import HTML_LABEL, OBJECT_BY_LABEL, OBJECTS
from support.object_factories import make_scene_objects
from xiao_hei_vln.graph.model import Event, SceneGraph, SceneObject, Storey
from xiao_hei_vln.graph.snapshot import Snapshot
from xiao_hei_vln.report.html_report import render_report_page
from xiao_hei_vln.report.palette import POINT_CLASS_COLORS

PHONE = {"viewport": {"width": 390, "height": 780}, "has_touch": True, "is_mobile": True}
TV_SCREEN, TABLE_TOP = (1.8, 0.27, 0.8), (4.95, 1.3, 0.75)


def wait_for_frame(page):
    page.wait_for_selector("#view[aria-busy=false]")
    return page


def get_camera(page):
    return page.evaluate("import('view').then(view => view.getCamera())")


def project_positions(page, positions):
    """Return the page's pixel for each of the map `positions`, by deck.gl's own projection."""
    script = """async positions => {
        const [{getViewport}, {scene}] = [await import("view"), await import("scene")];
        const {x, y} = document.getElementById("view").getBoundingClientRect();
        return positions
            .map(position => getViewport().project(position.map((v, i) => v - scene.origin[i])))
            .map(pixel => [pixel[0] + x, pixel[1] + y]);
    }"""
    return np.array(page.evaluate(script, np.asarray(positions, float).tolist()))


def capture_pixels(page):
    return np.array(Image.open(io.BytesIO(wait_for_frame(page).screenshot())).convert("RGB"))


def count_color(pixels, color):
    return int((pixels == color).all(axis=-1).sum())


def get_selected_name(page):
    return page.inner_text("#name") if page.is_visible("#name") else None


def wait_for_selection(page, name):
    page.locator("#name").get_by_text(name, exact=True).wait_for()


def read_column(page, column_number):
    return page.locator(f"#rows > * > :nth-child({column_number})").all_inner_texts()


def is_marked_row_in_view(page):
    row, viewport = (page.locator(s).bounding_box() for s in ("[aria-selected=true]", "#list"))
    return viewport["y"] - 1 <= row["y"] <= viewport["y"] + viewport["height"] - row["height"] + 1


@pytest.fixture(scope="module")
def room_html():
    return render_report_page(furnished_room.create_snapshot(), HTML_LABEL)


@pytest.fixture(scope="module")
def desktop_page(open_page, room_html):
    return open_page(room_html, viewport={"width": 1200, "height": 560})


@pytest.fixture
def page(desktop_page):
    """The room's page in its initial state. It is shared, because opening it takes seconds."""
    wait_for_frame(desktop_page).fill("#search", "")
    desktop_page.evaluate("document.activeElement.blur()")
    desktop_page.keyboard.press("Escape")
    desktop_page.keyboard.press("r")
    return wait_for_frame(desktop_page)


def test_overview_shows_whole_room_with_separate_labels_and_legend(page):
    view = page.locator("#view").bounding_box()
    corners = project_positions(page, furnished_room.ROOM_BOX.compute_corners())
    relative_corners = (corners - [view["x"], view["y"]]) / [view["width"], view["height"]]
    assert ((relative_corners > 0) & (relative_corners < 1)).all()
    assert np.ptp(relative_corners, axis=0).max() > 0.7
    labels = page.locator("#labels span")
    assert sorted(labels.all_inner_texts()) == sorted([*OBJECT_BY_LABEL, "living room"])
    boxes = labels.evaluate_all("labels => labels.map(label => label.getBoundingClientRect())")
    for a, b in itertools.combinations(boxes, 2):
        assert max(a["left"] - b["right"], b["left"] - a["right"]) > -0.1 or (
            max(a["top"] - b["bottom"], b["top"] - a["bottom"]) > -0.1
        )
    assert {"driven path", "room", "on"} <= set(page.locator("#legend > *").all_inner_texts())
    assert page.inner_text("h1") == HTML_LABEL


def test_ceiling_and_near_wall_are_cut_away(page):
    floor_behind_wall, far_wall = project_positions(page, [(3.1, 0.5, 0), (3.4, 4, 1.9)])

    def count_color_near(pixels, position, color):
        x, y = position.astype(int)
        return count_color(pixels[y - 4 : y + 5, x - 4 : x + 5], color)

    pixels = capture_pixels(page)
    assert count_color(pixels, furnished_room.CEILING_COLOR) == 0
    assert count_color_near(pixels, floor_behind_wall, furnished_room.FLOOR_COLOR) > 60
    assert count_color_near(pixels, far_wall, furnished_room.WALL_COLOR) > 60
    page.click("summary")
    page.uncheck("[name=cutaway]")
    pixels = capture_pixels(page)
    page.check("[name=cutaway]")
    page.click("summary")
    assert count_color_near(pixels, floor_behind_wall, furnished_room.WALL_COLOR) > 60


def test_occupancy_grid_is_drawn_at_its_map_position(page):
    page.click("summary")
    page.check("[name=grid]")
    pixels, legend = capture_pixels(page), page.inner_text("#legend")
    page.uncheck("[name=grid]")
    page.click("summary")
    columns, rows = project_positions(page, [(3.2, 3.3, 0), (3.2, 0.9, 0)]).astype(int).T
    assert pixels[rows, columns].argmax(axis=1).tolist() == [0, 1]  # obstacles are red, free green
    assert "obstacle" in legend


def test_click_selects_objects_with_and_without_points(page):
    for position, expected_name in [
        (TV_SCREEN, "tv 0"),
        ((1.0, 0.1, 0.15), "tv cabinet 1"),
        (TABLE_TOP, "table 2"),
        ((1.1, 3.15, 0.5), "pillow 5"),
        ((2.2, 2.95, 0.3), "sofa 4"),
        ((3.1, 0.5, 0), None),
    ]:
        wait_for_frame(page).mouse.click(*project_positions(page, [position])[0])
        assert get_selected_name(page) == expected_name


def test_selection_follows_url_history_and_escape(page):
    page.click("#rows >> text=bottle")
    assert page.url.endswith("#id=3")
    assert "4, on 2 of 8 sides" in page.inner_text("#properties")
    page.click("#properties >> text=table 2")
    wait_for_selection(page, "table 2")
    page.go_back()
    wait_for_selection(page, "bottle 3")
    page.locator(".crop").first.click()
    assert page.locator("#enlarged img").bounding_box()["width"] > 400
    page.keyboard.press("Escape")
    assert (page.is_visible("#enlarged"), get_selected_name(page)) == (False, "bottle 3")
    page.keyboard.press("Escape")
    assert get_selected_name(page) is None
    page.goto(page.url.partition("#")[0] + "#id=99")  # merged into the sofa
    wait_for_selection(page, "sofa 4")
    page.click("#rows >> text=🙂")
    assert get_selected_name(page) == f"{HTML_LABEL} 8"


def test_following_relation_clears_search_that_hides_its_row(page):
    page.fill("#search", "GREEN")
    assert read_column(page, 1) == ["pillow"]
    page.click("#rows >> text=pillow")
    page.locator("#properties >> text=sofa 4").first.click()
    wait_for_selection(page, "sofa 4")
    assert page.inner_text("[aria-selected=true]").startswith("sofa")


def test_camera_stays_above_floor_obeys_keys_and_resets(page):
    initial_camera = get_camera(page)
    page.mouse.move(600, 500)
    page.mouse.down()
    page.mouse.move(650, 70, steps=2)
    page.mouse.up()
    assert 0 < get_camera(page)["rotationX"] < initial_camera["rotationX"]
    assert get_selected_name(page) is None
    page.click("#reset")
    assert get_camera(page) == initial_camera
    for key, field in [
        ("ArrowLeft", "rotationOrbit"),
        ("ArrowUp", "rotationX"),
        ("+", "zoom"),
        ("Shift+ArrowRight", "target"),
    ]:
        assert get_camera(page)[field] == initial_camera[field]
        page.keyboard.press(key)
        assert get_camera(page)[field] > initial_camera[field]


def test_selecting_row_keeps_zoom(page):
    initial_zoom = get_camera(page)["zoom"]
    page.mouse.move(600, 300)
    page.mouse.wheel(0, -200)
    page.wait_for_timeout(200)
    camera = get_camera(wait_for_frame(page))
    page.click("#rows >> text=sofa")
    assert get_camera(wait_for_frame(page)) == camera
    assert camera["zoom"] > initial_zoom
    page.keyboard.press("ArrowDown")
    assert (get_selected_name(page), get_camera(page)) == ("table 2", camera)


def test_columns_sort_in_both_directions(page):
    page.click("#columns >> text=height")
    assert read_column(page, 4) == [f"{z:.2f}" for z in sorted(o.size[2] for o in OBJECTS)[::-1]]
    page.dblclick("#columns >> text=score")
    assert (read_column(page, 1)[0], read_column(page, 3)[0]) == ("tv", "0.30")


def test_phone_tap_selects_and_pinch_zooms_without_rotating(open_page, room_html):
    page = wait_for_frame(open_page(room_html, **PHONE))
    for position, expected_name in [(TV_SCREEN, "tv 0"), (TABLE_TOP, "table 2")]:
        wait_for_frame(page).touchscreen.tap(*project_positions(page, [position])[0])
        assert get_selected_name(page) == expected_name
    details = page.locator("#details").bounding_box()
    assert details["width"] == 390
    assert details["height"] > 330
    initial_camera, session = get_camera(page), page.context.new_cdp_session(page)
    for event_type, gap in [("Start", 30), ("Move", 45), ("Move", 60), ("Move", 90), ("End", 0)]:
        touches = [{"x": 195 + side * gap, "y": 250, "id": side + 1} for side in (-1, 1) if gap]
        session.send(
            "Input.dispatchTouchEvent", {"type": f"touch{event_type}", "touchPoints": touches}
        )
    camera = get_camera(wait_for_frame(page))
    assert camera["zoom"] > initial_camera["zoom"] + 0.5
    for angle in ("rotationX", "rotationOrbit"):
        assert camera[angle] == pytest.approx(initial_camera[angle])
    assert get_selected_name(page) == "table 2"
    page.tap("#close")
    assert page.is_visible("#search")
    page.close()


def test_survey_has_class_colors_heights_and_a_list_that_follows_the_view(open_page):
    offset = np.array([650_000.0, 6_860_000, 40])  # beyond the precision of float32
    grid = np.mgrid[:100, :100].reshape(2, -1).T
    is_building = grid[:, 0] < 36
    trees = make_scene_objects(
        *(
            ("tree", tuple(offset + np.array([x, y, 3 + y / 100])), (1, 1, 6 + y / 50))
            for x, y in itertools.product(range(40, 100, 3), range(0, 100, 4))
        )
    )
    snapshot = Snapshot(
        SceneGraph(objects=trees),
        np.column_stack([grid, 8 * is_building]) + offset,
        np.full(len(grid), -1),
        point_indices_by_class={
            "building": np.flatnonzero(is_building),
            "ground": np.flatnonzero(~is_building),
            "noise": np.empty(0, int),
        },
    )
    page = open_page(render_report_page(snapshot, ""), viewport={"width": 1100, "height": 500})
    assert count_color(capture_pixels(page), POINT_CLASS_COLORS["building"]) > 5000
    assert page.locator("#legend > *").all_inner_texts() == ["building 36.0%", "ground 64.0%"]
    assert "tree 7.9 m" in page.locator("#labels span").all_inner_texts()
    assert len(read_column(page, 1)) < 20
    nearest_tree = trees[-25]
    page.mouse.click(*project_positions(page, [nearest_tree.center])[0])
    assert get_selected_name(page) == f"tree {nearest_tree.id}"
    assert is_marked_row_in_view(page)
    page.close()


def test_empty_run_opens(open_page):
    page = wait_for_frame(open_page(render_report_page(Snapshot(), "empty"), **PHONE))
    assert "0 objects" in page.inner_text("header")
    page.close()


def test_page_shows_history_storeys_and_planned_path(open_page):
    lower, stamp = furnished_room.create_snapshot(), 1_700_000_000 * 10**9
    upper_floor = lower.points[lower.points[:, 2] < 0.001] + (0, 0, 3)
    bed = SceneObject(20, "bed", (2, 2, 3.3), (2, 1.5, 0.6), storey=1, last_seen=stamp)
    events = (
        Event(stamp, "removed", 30, "vase", (5.2, 0.6, 0.3)),
        Event(stamp, "moved", 20, "bed", (4.5, 2, 3.3), bed.center),
    )
    snapshot = replace(
        lower,
        graph=replace(
            lower.graph,
            objects=(*OBJECTS, bed),
            events=events,
            storeys=(Storey(0, 0), Storey(1, 3)),
        ),
        points=np.vstack([lower.points, upper_floor]),
        point_object_ids=np.append(lower.point_object_ids, [-1] * len(upper_floor)),
        colors=np.vstack([lower.colors, np.full((len(upper_floor), 3), (0, 120, 0), np.uint8)]),
    )
    html = render_report_page(snapshot, "", [(1, 2.4), (3, 2.4), (3.5, 3.3)])
    page = open_page(html, viewport={"width": 1200, "height": 560}, timezone_id="UTC")
    event_texts = wait_for_frame(page).locator("#help li").all_inner_texts()
    assert [text.split() for text in event_texts] == [
        f"{text} 2023-11-14 22:13:20".split() for text in ("bed 20 moved 2.5 m", "vase 30 removed")
    ]

    def read_view():
        pixels = capture_pixels(page)
        colors = (furnished_room.FLOOR_COLOR, (0, 120, 0))
        texts = page.locator("#legend > *, #labels span").all_inner_texts()
        names = {"planned path", "removed", "moved", "sofa", "bed"}.intersection(texts)
        return [count_color(pixels, color) > 100 for color in colors], names

    page.click("#options summary")
    page.select_option("[name=storey]", "0")
    page.click("#options summary")  # open, it would displace labels
    assert read_view() == ([True, False], {"planned path", "removed", "sofa"})
    page.click("#help li a")  # the bed, which is on the other storey
    wait_for_selection(page, "bed 20")
    assert read_view() == ([False, True], {"moved", "bed"})
    assert "last seen\n2023-11-14 22:13:20" in page.inner_text("#properties")
