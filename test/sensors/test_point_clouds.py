import numpy as np
import pytest

from benchmark.messages import make_header, make_message, make_point_cloud
from support import rig_variants as rig
from xiao_hei_vln.errors import BadMessageError
from xiao_hei_vln.sensors.point_clouds import decode_cloud
from xiao_hei_vln.sensors.record_builder import MAX_POINTS_PER_SECOND


def test_decoded_points_are_independent_of_layout(rng):
    points = rng.normal(size=(3, 4, 3)).astype(np.float32)
    byte_order, point_step = rng.choice(["<", ">"]), int(rng.choice([26, 32, 48]))
    float64_flags, offsets = rng.random(3) < 0.5, rng.permutation([1, 9, 17])
    formats = [f"{byte_order}f{8 if is_float64 else 4}" for is_float64 in float64_flags]
    grid = np.zeros(
        (3, 4),
        {"names": list("xyz"), "formats": formats, "offsets": offsets, "itemsize": point_step},
    )
    for axis, name in enumerate("xyz"):
        grid[name] = points[..., axis]
    padding = int(rng.choice([0, 7]))
    data = np.pad(grid.view(np.uint8), ((0, 0), (0, padding))).ravel()
    fields = [
        make_message("sensor_msgs/PointField", name, offset, 7 + is_float64, rng.integers(2))
        for name, offset, is_float64 in zip("xyz", offsets, float64_flags, strict=True)
    ]
    row_step = 4 * point_step + padding if padding else 0
    message = make_message(
        "sensor_msgs/PointCloud2",
        make_header(0, "a"),
        3,
        4,
        fields[::-1],
        byte_order == ">",
        point_step,
        row_step,
        data,
        True,
    )
    for _ in range(2):
        assert (decode_cloud(message) == points.reshape(-1, 3)).all()


def test_invalid_points_are_removed():
    points = np.array([[np.nan, 1, 1], [np.inf, 0, 0], [0, 0, 0], [0, -3e38, 0], [0, 0, 2]])
    assert decode_cloud(make_point_cloud(0, "a", points)).tolist() == [[0, 0, 2]]


@pytest.mark.parametrize(
    ("corrupt_message", "cause"),
    [
        (lambda message: setattr(message, "width", 9), "too short"),
        (lambda message: setattr(message, "width", 10**9), "too large"),
        (lambda message: message.fields.pop(0), "without x, y, z"),
        (lambda message: setattr(message.fields[0], "datatype", 99), "bad fields"),
        (lambda message: setattr(message.fields[0], "offset", 15), "bad fields"),
        (lambda message: setattr(message.fields[0], "offset", 2**31 - 1), "bad fields"),
        (lambda message: setattr(message.fields[0], "count", 2**32 - 1), "without x, y, z"),
    ],
)
def test_invalid_cloud_error_states_cause(corrupt_message, cause):
    corrupt_message(message := make_point_cloud(0, "a", np.ones((4, 3))))
    with pytest.raises(BadMessageError, match=cause):
        decode_cloud(message)


def test_dense_stream_is_sampled_evenly_to_the_point_rate_limit():
    rows, columns = np.mgrid[:128, :1024].reshape(2, -1)
    points = np.column_stack([np.full(len(rows), 3), columns / 128, rows / 128])
    stamps = [rig.to_stamp(time) for time in (0.5, 0.6, 0.7, 2.0)]
    scans = [("/points", make_point_cloud(stamp, "map", points), stamp) for stamp in stamps]
    first, second, third, last = rig.pose_rig(rig.make_rig(scans=scans)).scans
    assert len(first.points) == len(last.points) == len(points)
    assert len(second.points) == MAX_POINTS_PER_SECOND // 10
    assert not np.array_equal(second.points, third.points)
    cell_counts = np.histogram2d(*second.points[:, 1:].T, 8, [(0, 8), (0, 1)])[0]
    assert cell_counts == pytest.approx(np.full((8, 8), len(second.points) / 64), rel=0.05)
