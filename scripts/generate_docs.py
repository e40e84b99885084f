"""Generates docs/settings.md and docs/graph.schema.json. A test checks that they are up to date."""

import json
from pathlib import Path

from xiao_hei_vln.config import Config, format_allowed_values
from xiao_hei_vln.graph.serialization import build_json_schema
from xiao_hei_vln.survey.settings import SurveyConfig

DOCS_DIRECTORY = Path(__file__).parent.parent / "docs"
SETTINGS_INTRODUCTION = """\
# Settings

One set of dotted names serves a YAML file (nested, dotted, or a ROS parameter file),
`--set KEY=VALUE` and ROS parameters. `--config` (the node's `config` parameter) takes a file or a
preset: `default`, `challenge_sim` or `challenge_robot`. A ROS parameter file may hold other nodes'
sections and parameters. Only `detector.vocabulary` can be changed while the node runs.
ROS wants every number of a list to be a float, as in `-p camera.offset:=[0.0,0.0,0.235]`.
"""
SURVEY_INTRODUCTION = """
## Survey

[`xiao-hei survey`](survey.md) has its own, given with `--set` or `--config`.
"""


def render_settings_table(settings):
    """Return a Markdown table of each setting's name, value, allowed values and description."""
    fields = settings.get_fields()
    return "\n| name | default | allowed | meaning |\n| --- | --- | --- | --- |\n" + "".join(
        f"| `{name}` | `{json.dumps(value)}` | {format_allowed_values(fields[name])} "
        f"| {fields[name].description} |\n"
        for name, value in settings.to_flat_dict().items()
    )


def render_pages():
    """Return the text of each generated file, keyed by its name in `DOCS_DIRECTORY`."""
    return {
        "settings.md": SETTINGS_INTRODUCTION
        + render_settings_table(Config())
        + SURVEY_INTRODUCTION
        + render_settings_table(SurveyConfig()),
        "graph.schema.json": json.dumps(build_json_schema(), indent=1) + "\n",
    }


if __name__ == "__main__":
    for name, text in render_pages().items():
        (DOCS_DIRECTORY / name).write_text(text)
