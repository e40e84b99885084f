"""The output preserves the input data in every LAS version and point format."""

import laspy
import numpy as np
import pytest
from laspy.vlrs.vlrlist import VLRList

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.survey import las_reader
from xiao_hei_vln.survey.las_reader import open_survey_input
from xiao_hei_vln.survey.run import run_survey
from xiao_hei_vln.survey.settings import SurveyConfig

FOOT_M, US_FOOT_M = 0.3048, 1200 / 3937
EXPECTED_UNIT_SCALES = {
    "autzen_feet_12_pf3.laz": (FOOT_M, FOOT_M),
    "extrabytes_14_pf3.las": None,
    "fullwave_14_pf10.laz": (1, 1),
    "negative_offsets_13_pf1.las": None,
    "simple_14_pf7.copc.laz": (1, US_FOOT_M),
    "usfeet_14_pf6.las": (US_FOOT_M, US_FOOT_M),
}


def list_vlrs(header):
    return [
        (record.user_id, record.record_id, record.record_data_bytes())
        for record in (*header.vlrs, *(header.evlrs or ()))
        if record.user_id != "copc"
    ]


def assert_data_preserved(input_las, output_las):
    for dimension in input_las.point_format.dimension_names:
        output_dimension = "input_class" if dimension == "classification" else dimension
        np.testing.assert_array_equal(input_las[dimension], output_las[output_dimension], dimension)
    np.testing.assert_array_equal(input_las.xyz, output_las.xyz)
    assert (output_las.header.version, output_las.point_format.id) == (
        input_las.header.version,
        input_las.point_format.id,
    )
    assert output_las.header.global_encoding.value == input_las.header.global_encoding.value
    for *key, content in list_vlrs(input_las.header):
        # The extra-bytes VLR gains the descriptors of the added dimensions, so match a prefix.
        assert any(
            output_key == key and output_content.startswith(content)
            for *output_key, output_content in list_vlrs(output_las.header)
        ), key


@pytest.mark.parametrize("file_name", EXPECTED_UNIT_SCALES)
def test_output_preserves_point_attributes_and_vlrs(shared_data_directory, tmp_path, file_name):
    path = shared_data_directory / "survey" / "formats" / file_name
    assert open_survey_input(
        [path], SurveyConfig().input
    ).coordinate_system.unit_lengths == pytest.approx(EXPECTED_UNIT_SCALES[file_name])
    run_survey([path], tmp_path, SurveyConfig())
    assert_data_preserved(laspy.read(path), laspy.read(tmp_path / f"{path.stem}.laz"))


def test_copc_is_readable_in_chunks(shared_data_directory, monkeypatch):
    path = shared_data_directory / "survey/formats/simple_14_pf7.copc.laz"
    monkeypatch.setattr(las_reader, "CHUNK_POINT_COUNT", 100)
    (las_file,) = open_survey_input([path], SurveyConfig().input).files
    chunk_arrays = [r.array for group in las_file.chunk_groups for r in las_file.read_chunks(group)]
    np.testing.assert_array_equal(np.concatenate(chunk_arrays), laspy.read(path).points.array)


def test_las_1_0_is_written_as_1_1(grove, tmp_path):
    content = bytearray(grove.write_las(tmp_path / "a.las", point_format=1).read_bytes())
    content[25] = 0  # minor version
    (tmp_path / "a.las").write_bytes(content)
    run_survey([tmp_path / "a.las"], tmp_path, SurveyConfig())
    las = laspy.read(tmp_path / "a.laz")
    assert las.header.version == "1.1"
    np.testing.assert_allclose(las.xyz, grove.xyz, atol=1e-3, rtol=0)


def test_unchunked_laz_is_rejected_before_writing(grove, tmp_path):
    content = bytearray(grove.write_las(tmp_path / "a.laz", point_format=1).read_bytes())
    content[content.index(b"laszip encoded") + 52] = 1  # the VLR's compressor field
    (tmp_path / "a.laz").write_bytes(content)
    with pytest.raises(UserError, match="unchunked compressor"):
        run_survey([tmp_path / "a.laz"], tmp_path / "out", SurveyConfig())
    assert not (tmp_path / "out").exists()


def test_geographic_coordinates_are_rejected_before_writing(shared_data_directory, tmp_path):
    with pytest.raises(UserError, match="in degrees"):
        run_survey(
            [shared_data_directory / "survey/formats/degrees_12.las"],
            tmp_path / "out",
            SurveyConfig(),
        )
    assert not (tmp_path / "out").exists()


def write_random_las(path, point_format, channel_count):
    rng, header = np.random.default_rng(point_format), laspy.LasHeader(point_format=point_format)
    header.add_extra_dim(laspy.ExtraBytesParams("depth", "i2", scales=[0.1], offsets=[3]))
    header.system_identifier = "Göteborg".encode()
    rows = np.frombuffer(rng.bytes(500 * header.point_format.size), header.point_format.dtype())
    input_las = laspy.LasData(header, laspy.PackedPointRecord(rows.copy(), header.point_format))
    input_las.X, input_las.Y, input_las.Z = rng.integers(0, 500, (3, 500))
    if point_format >= 6:
        input_las.evlrs = VLRList([laspy.VLR("someone", 7, record_data=b"kept")])
        input_las.scanner_channel = rng.integers(0, channel_count, 500)
    with laspy.open(path, "w", header=header, encoding_errors="ignore") as writer:
        writer.write_points(input_las.points)
        if input_las.evlrs:
            writer.write_evlrs(input_las.evlrs)
    return path


@pytest.mark.parametrize("point_format", range(11))
def test_random_bytes_are_preserved_in_every_point_format(tmp_path, point_format):
    path = write_random_las(tmp_path / "a.las", point_format, 4 if point_format < 9 else 1)
    run_survey([path], tmp_path, SurveyConfig())
    assert_data_preserved(laspy.read(path), laspy.read(tmp_path / "a.laz"))


def test_multi_channel_waveforms_are_rejected(tmp_path):
    with pytest.raises(UserError, match="several scanner channels"):
        run_survey([write_random_las(tmp_path / "a.las", 9, 2)], tmp_path, SurveyConfig())
