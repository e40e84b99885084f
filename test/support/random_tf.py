"""Seeded random TF histories, for comparison with tf2."""

import random


def generate_transforms(seed):
    """Return (parent, child, is static, stamp in ms, position, quaternion) rows, in arrival order.

    Frames get new parents, some samples are stale, and the final tree covers 22 to 23.1 s.
    """
    generator, rows = random.Random(seed), []
    is_static = [generator.random() < 0.4 for _ in range(8)]
    poses = [[generator.uniform(-1, 1) for _ in range(7)] for _ in range(8)]
    parents = [generator.randrange(max(child, 1)) for child in range(8)]
    for stamp_ms in range(20_000, 23_200, 100):
        for child in range(1, 8):
            if stamp_ms < 22_000 and generator.random() < 0.05:
                parents[child] = generator.randrange(child)
            if not is_static[child]:
                poses[child] = [value + generator.uniform(-0.01, 0.01) for value in poses[child]]
            norm = sum(value**2 for value in poses[child][3:]) ** 0.5
            pose = poses[child][:3], [value / norm for value in poses[child][3:]]
            edge = f"f{parents[child]}", f"f{child}", is_static[child]
            rows.append((*edge, stamp_ms, *pose))
            if not is_static[child] and generator.random() < 0.1:
                rows.append((*edge, generator.choice([0, stamp_ms - 3000]), (9, 9, 9), pose[1]))
    return rows
