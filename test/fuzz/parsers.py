"""Fuzzes one parser with atheris, which is not a dependency: `pip install atheris`.

    PYTHONPATH=.:test python test/fuzz/parsers.py questions DIRECTORY -max_total_time=600

Any outcome other than a valid result or a UserError is a failure. The first input that fails at
each source line is saved in DIRECTORY, and fuzzing continues. To reproduce a failure, pass its
file after DIRECTORY.
"""

import io
import json
import sys
import traceback
import warnings
import zipfile
from pathlib import Path
from struct import Struct
from types import SimpleNamespace

import atheris
import numpy as np
import PIL.Image

# Imported before instrumentation, because their compiled functions cannot be instrumented.
import xiao_hei_vln.tracking.semantic_mapper
import xiao_hei_vln.vision.frontend  # noqa: F401

with atheris.instrument_imports(include=["xiao_hei_vln"]):
    from support.block_scene import ColorFrontend
    from xiao_hei_vln.config import Config
    from xiao_hei_vln.errors import UserError
    from xiao_hei_vln.graph.query import Answerer
    from xiao_hei_vln.graph.serialization import (
        parse_graph_json,
        parse_object_list,
        serialize_graph,
    )
    from xiao_hei_vln.persistence.map_archive import deserialize_map_state
    from xiao_hei_vln.pipeline.pipeline import Pipeline
    from xiao_hei_vln.sensors import images
    from xiao_hei_vln.sensors.point_clouds import decode_cloud

OBJECT_LIST = """0 0 0 0.4 2 1 0.8 0 "sofa"
1 0.2 0 0.9 0.4 0.4 0.2 0.3 "pillow" # on it
2 3 0 0.35 1 1 0.7 0 coffee table
3 3 0 0.75 0.1 0.1 0.1 0 "cup"
4 0 0.6 1.6 0.8 0.03 0.6 0 "picture"
"""
ANSWERER = Answerer(parse_object_list(OBJECT_LIST))
CLOUD_HEADER = Struct("<4I?" + "cIBI" * 4)
IMAGE_HEADER = Struct("<B3I?")
MUTATION = Struct("<IBf")
FRONTEND = ColorFrontend()
with zipfile.ZipFile(Path(__file__).parents[1] / "persistence/map_v1.zip") as fixture:
    ARCHIVE_MEMBERS = {name: fixture.read(name) for name in fixture.namelist()}
ENCODINGS = [*images._ENCODINGS, "hsv"]
FORMATS = ["jpeg", "rgb8; jpeg compressed rgb8", "bayer_rggb8; png compressed", "mono16; png"]


def fuzz_cloud(data):
    """Decode `data` as a CLOUD_HEADER followed by PointCloud2 data."""
    height, width, point_step, row_step, is_bigendian, *field_values = CLOUD_HEADER.unpack_from(
        data.ljust(CLOUD_HEADER.size)
    )
    fields = [
        SimpleNamespace(name=name.decode("latin-1"), offset=offset, datatype=datatype, count=count)
        for name, offset, datatype, count in zip(*[iter(field_values)] * 4, strict=True)
    ]
    layout = {"height": height, "width": width, "point_step": point_step, "row_step": row_step}
    points = decode_cloud(
        SimpleNamespace(
            **layout, fields=fields, is_bigendian=is_bigendian, data=data[CLOUD_HEADER.size :]
        )
    )
    assert points.shape[1:] == (3,)
    assert len(points) <= height * width
    assert np.isfinite(points).all()


def fuzz_image(data):
    """Decode `data` as an IMAGE_HEADER followed by raw or compressed image data."""
    encoding_index, height, width, step, is_bigendian = IMAGE_HEADER.unpack_from(
        data.ljust(IMAGE_HEADER.size)
    )
    message = SimpleNamespace(
        data=data[IMAGE_HEADER.size :], format=FORMATS[encoding_index % len(FORMATS)]
    )
    if encoding_index < len(ENCODINGS):
        layout = {"height": height, "width": width, "step": step, "is_bigendian": is_bigendian}
        vars(message).update(layout, encoding=ENCODINGS[encoding_index])
    rgb, _ = images.decode_image(message)
    assert (rgb.dtype, rgb.shape[2:]) == (np.uint8, (3,))
    assert rgb.size


def fuzz_graph(data):
    """Parse `data` as graph JSON or an object list, and check the serialization round trip."""
    text = data.decode(errors="replace")
    graph = parse_graph_json(text) if text.startswith("{") else parse_object_list(text)
    assert parse_graph_json(serialize_graph(graph)).objects == graph.objects


def fuzz_query(data):
    """Answer `data` as a query, and check that the answer is valid JSON of known objects."""
    answer = ANSWERER.ask(data.decode(errors="replace"))
    assert all(scene_object in ANSWERER.graph.objects for scene_object in answer.objects)
    json.dumps(answer.to_dict(), allow_nan=False)


def iterate_json_entries(tree):
    """Yield (container, key) for every value in the parsed JSON `tree`, recursively."""
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from iterate_json_entries(tree[key])


def fuzz_map_archive(data):
    """Apply `data` as up to three mutations of a valid map archive, and load the result.

    Random archive bytes would only fail the zip checksum.
    """
    metadata, voxels = (
        json.loads(ARCHIVE_MEMBERS["map.json"]),
        bytearray(ARCHIVE_MEMBERS["voxels.bin"]),
    )
    entries = list(iterate_json_entries(metadata))
    for selector, mutation_type, number in MUTATION.iter_unpack(
        data[: min(len(data) // MUTATION.size, 3) * MUTATION.size]
    ):
        parent, key = entries[selector % len(entries)]
        text = str(parent[key])
        replacements = [
            number,
            selector,
            -1,
            0,
            1e300,
            1e-300,
            None,
            "",
            [],
            text[: selector % 90],
            text[::-1],
            text * 2,
        ]
        if mutation_type < 200:
            parent[key] = replacements[mutation_type % len(replacements)]
        else:
            Struct("<f").pack_into(voxels, selector % (len(voxels) - 4), number)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in (
            ARCHIVE_MEMBERS | {"map.json": json.dumps(metadata), "voxels.bin": voxels}
        ).items():
            archive.writestr(name, content)
    map_state = deserialize_map_state(file.getvalue())
    parse_graph_json(
        serialize_graph(Pipeline(Config(), FRONTEND, map_state=map_state).create_snapshot().graph)
    )


def encode_test_image(mode, image_format):
    """Return a 16 x 8 gradient in PIL `mode`, encoded as `image_format`."""
    PIL.Image.radial_gradient("L").resize((16, 8)).convert(mode).save(
        file := io.BytesIO(), image_format
    )
    return file.getvalue()


XYZI_FIELDS = [
    value for index, name in enumerate("xyzi") for value in (name.encode(), 4 * index, 7, 1)
]
IMAGE_FILE_TYPES = [("RGB", "jpeg"), ("L", "jpeg"), ("RGBA", "png"), ("I;16", "png"), ("F", "tiff")]
TARGETS = {
    "clouds": (
        fuzz_cloud,
        [CLOUD_HEADER.pack(2, 3, 16, 48, False, *XYZI_FIELDS) + bytes(range(96))],
    ),
    "images": (
        fuzz_image,
        [
            IMAGE_HEADER.pack(encoding_index, 4, 4, 32, False) + bytes(range(128))
            for encoding_index in range(len(ENCODINGS))
        ]
        + [
            IMAGE_HEADER.pack(255, 0, 0, 0, False) + encode_test_image(*file)
            for file in IMAGE_FILE_TYPES
        ],
    ),
    "maps": (
        fuzz_map_archive,
        [MUTATION.pack(index, index % 256, 0.5) for index in range(0, 4000, 97)],
    ),
    "graphs": (fuzz_graph, [OBJECT_LIST.encode(), serialize_graph(ANSWERER.graph).encode()]),
    "questions": (
        fuzz_query,
        [
            b"How many red pillows are on the sofa below the picture?",
            b"Find the table with a cup on it that is closest to the couch",
            b"the biggest thing between the sofa and the two tables, farthest from a picture",
        ],
    ),
}


def main(target_name, output_directory, *options):
    """Fuzz `TARGETS[target_name]`, passing `options` to libFuzzer."""
    fuzz_target, seeds = TARGETS[target_name]
    corpus_directory = Path(output_directory, target_name)
    corpus_directory.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds):
        (corpus_directory / f"seed-{index}").write_bytes(seed)

    def run_input(data):
        try:
            fuzz_target(data)
        except UserError:
            pass
        except Exception as error:
            stack_frame = traceback.extract_tb(error.__traceback__)[-1]
            crash_path = Path(
                output_directory,
                f"{target_name}-{Path(stack_frame.filename).stem}-{stack_frame.lineno}",
            )
            if not crash_path.exists():
                crash_path.write_bytes(data)
                traceback.print_exc()

    warnings.simplefilter("error", RuntimeWarning)
    warnings.filterwarnings("ignore", "invalid value encountered in subtract")  # a signaling NaN
    # Decode_image rejects such an image with its own MAX_PIXELS check.
    warnings.simplefilter("ignore", PIL.Image.DecompressionBombWarning)
    is_reproduction = any(not option.startswith("-") for option in options)
    fuzzer_options = [
        f"-artifact_prefix={output_directory}/",
        "-timeout=60",
        "-rss_limit_mb=8000",
        "-print_final_stats=1",
        *options,
    ]
    atheris.Setup(
        [target_name, *fuzzer_options, *([] if is_reproduction else [str(corpus_directory)])],
        run_input,
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
