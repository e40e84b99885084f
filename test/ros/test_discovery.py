from support import block_scene, depth_rig


def test_node_discovers_and_maps_depth_camera_with_no_settings(harness, depth_bag):
    harness.start_node()
    harness.play_bag(depth_bag, "unmatched")
    assert harness.graph.has_lidar
    block_scene.assert_blocks_found(harness.graph.objects, labels=depth_rig.VISIBLE_LABELS)
    assert "/registered_scan" not in harness.diagnostics[""]
