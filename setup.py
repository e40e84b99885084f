"""Package definition for both pip and colcon."""

from pathlib import Path

from setuptools import find_packages, setup

PACKAGE_NAME = "xiao_hei_vln"


def collect_share_files(directory: str, pattern: str) -> tuple[str, list[str]]:
    """Return the `data_files` entry for the files in `directory` that match the glob `pattern`."""
    return f"share/{PACKAGE_NAME}/{directory}", [
        str(path) for path in Path(directory).glob(pattern)
    ]


setup(
    name=PACKAGE_NAME,
    version="0.3.0",
    description="Camera and lidar in, a live 3D scene graph and RViz markers out.",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[PACKAGE_NAME, f"{PACKAGE_NAME}.*"]),
    package_data={
        PACKAGE_NAME: [
            "py.typed",
            "data/*.*",
            "data/viewer/*.js",
            "data/config/*.yaml",
            "data/config/vocabulary/*.yaml",
        ]
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE_NAME}"]),
        (f"share/{PACKAGE_NAME}", ["package.xml"]),
        collect_share_files("launch", "*.launch.py"),
        collect_share_files("config", "*.yaml"),
        collect_share_files("config/vocabulary", "*.yaml"),
        collect_share_files("rviz", "*.rviz"),
    ],
    install_requires=[
        "av>=12",
        "dask[distributed]>=2024.8",
        "huggingface_hub>=1.3",
        "jinja2>=3.1.2",
        "lark>=1.1",
        "laspy[lazrs]>=2.5",
        "mcap>=1.2.1",
        "mcp>=2.3,<3",
        "networkx>=3",
        "numba>=0.60",
        "numpy>=1.26",
        "open3d>=0.19",
        "opencv-python>=4.11",
        "openvino>=2025.3",
        "pillow>=10",
        "pointcloud2>=0.4",
        "pydantic>=2.12",
        "pydeck>=0.9.4,<0.10",
        "pyogrio>=0.10",
        "pyproj>=3.6",
        "pyyaml>=6",
        "rosbags>=0.11.11",
        "scipy>=1.11.1",
        "shapely>=2",
        "timm>=1.0.20",
        "tokenizers>=0.22.1",
        "torch>=2.6",
        "tqdm>=4.66",
        "transformers>=5",
        "trimesh>=4",
        "ultralytics>=8.4",
        "zstandard>=0.22",
    ],
    extras_require={
        "test": [
            "colcon-ros",
            "jsonschema",
            "lightgbm",
            "mypy",
            "oxlint",
            "playwright",
            "polars",
            "pytest",
            "ruamel.yaml",
            "ruff",
            "types-PyYAML",
        ]
    },
    entry_points={
        "console_scripts": [
            f"xiao-hei = {PACKAGE_NAME}.cli.main:main",
            f"perception_node = {PACKAGE_NAME}.cli.main:perception_node",
        ]
    },
)
