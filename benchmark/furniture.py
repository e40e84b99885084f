"""Loads Debian's `sweethome3d-furniture` models, in meters, with z up and the front facing -y."""

import io
import re
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

import numpy as np
import trimesh

from benchmark.meshes import TexturedMesh, make_solid_texture
from xiao_hei_vln.errors import UserError
from xiao_hei_vln.geometry.arrays import Floats, Pixels

LIBRARY_DIRECTORY = Path("/usr/share/sweethome3d/furniture")
# library id: (archive name, license)
LIBRARIES = {
    "cc0": ("BlendSwap-CC-0", "CC0 1.0"),
    "by": ("BlendSwap-CC-BY", "CC BY 3.0"),
    "kl": ("KatorLegaz", "CC BY 3.0 US"),
    "sc": ("Scopia", "CC BY 3.0"),
}
_Z_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]], float)


@dataclass(frozen=True, eq=False)
class MeshModel:
    """The meshes of one model, centered on the origin in x and y, with the base at z = 0."""

    meshes: list[TexturedMesh]
    size: Floats
    attribution: str = ""


@cache
def _load_library(library_id: str) -> tuple[zipfile.ZipFile, dict[str, dict[str, str]]]:
    """Return the archive of `library_id` and its catalog entries by model id."""
    path = LIBRARY_DIRECTORY / f"{LIBRARIES[library_id][0]}.sh3f"
    if not path.exists():
        raise UserError(f"{path} is missing: install Debian's sweethome3d-furniture")
    archive = zipfile.ZipFile(path)
    text = archive.read("PluginFurnitureCatalog.properties").decode("latin-1")
    entries: dict[str, dict[str, str]] = {}
    for key, entry_index, value in re.findall(r"(?m)^(\w+)#(\d+)=(.*?)\r?$", text):
        entries.setdefault(entry_index, {})[key] = value.encode("latin-1").decode("unicode_escape")
    return archive, {entry["id"].partition("#")[2]: entry for entry in entries.values()}


@cache
def load_furniture_model(name: str, scale: float = 1.0) -> MeshModel:
    """Load the model `name` ("<library id>/<model id>", such as `sc/ficus`), scaled by `scale`.

    Raises UserError if the library is not installed.
    """
    library_id, _, model_id = name.partition("/")
    archive, catalog = _load_library(library_id)
    entry = catalog[model_id]
    path = PurePosixPath(entry["model"].lstrip("/"))
    resources = {
        member.removeprefix(f"{path.parent}/"): io.BytesIO(_read_archive_member(archive, member))
        for member in archive.namelist()
        if member.startswith(f"{path.parent}/") and not member.endswith(".obj")
    }
    obj_file, resolver = (
        io.BytesIO(archive.read(str(path))),
        trimesh.resolvers.ZipResolver(resources),
    )
    geometries = trimesh.load_scene(
        obj_file, "obj", resolver=resolver, process=False
    ).geometry.values()
    meshes = [m for m in geometries if isinstance(m, trimesh.Trimesh) and len(m.faces)]

    model_rotation = np.array(entry.get("modelRotation", "1 0 0 0 1 0 0 0 1").split(), float)
    rotation = _Z_UP @ model_rotation.reshape(3, 3)
    vertices = np.concatenate([mesh.triangles.reshape(-1, 3) for mesh in meshes]) @ rotation.T
    min_corner, max_corner = vertices.min(axis=0), vertices.max(axis=0)
    size = (
        np.array([float(entry[dimension]) for dimension in ("width", "depth", "height")])
        * scale
        / 100
    )
    base_center = np.array([*(min_corner + max_corner)[:2] / 2, min_corner[2]])
    textured_meshes = []
    for mesh in meshes:
        texture = _extract_texture(mesh)
        if texture is not None:
            triangles = (
                (mesh.triangles @ rotation.T - base_center)
                * size
                / np.maximum(max_corner - min_corner, 1e-9)
            )
            normals = mesh.vertex_normals[mesh.faces] @ rotation.T
            uv = getattr(mesh.visual, "uv", None)
            uv = np.zeros((len(mesh.vertices), 2)) if uv is None else uv
            textured_meshes.append(TexturedMesh(triangles, normals, uv[mesh.faces], texture))
    return MeshModel(
        textured_meshes, size, f"{entry['name']} | {entry['creator']} | {LIBRARIES[library_id][1]}"
    )


def _read_archive_member(archive: zipfile.ZipFile, name: str) -> bytes:
    data = archive.read(name)
    # Some `map_Kd` lines contain the author's local path; Sweet Home 3D reads only the last token.
    return re.sub(rb"map_Kd .* (?=\S)", b"map_Kd ", data) if name.endswith(".mtl") else data


def _extract_texture(mesh: trimesh.Trimesh) -> Pixels | None:
    """Return the texture of `mesh`, or None for glass (opacity < 0.45), which no sensor sees."""
    material = getattr(mesh.visual, "material", None)
    if material is None:
        return make_solid_texture((200, 200, 200))
    if float(np.ravel(material.kwargs.get("d", 1))[0]) < 0.45:
        return None
    if material.image is not None and material.image.size != (2, 2):
        image = material.image.convert("RGBA")
        image.thumbnail((256, 256))
        return np.asarray(image)
    return make_solid_texture(tuple(material.diffuse[:3]))
