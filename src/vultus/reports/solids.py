"""A textured face as files that 3D viewers open: binary glTF 2.0, or OBJ with its material."""

import json
import struct
from dataclasses import dataclass, field

from vultus.arrays import Floats, Integers, Pixels
from vultus.face.average import EYE_DISTANCE
from vultus.face.surface import normals
from vultus.media.photo import encode_jpeg

# A photo does not show true size, so every face is given an average adult's.
_METRES_A_UNIT = 0.063 / EYE_DISTANCE
_FLOAT, _UNSIGNED_SHORT = 5126, 5123
_VERTICES, _INDICES = 34962, 34963


@dataclass(frozen=True, slots=True, eq=False)
class Solid:
    """`points` (n, 3) are in metres: right, up and toward the viewer.

    `places` (n, 2) are each point's in the `texture`, from 0 to 1, starting at its top left.
    """

    points: Floats = field(repr=False)
    triangles: Integers = field(repr=False)
    texture: Pixels = field(repr=False)
    places: Floats = field(repr=False)

    @classmethod
    def of(cls, shape: Floats, triangles: Integers, texture: Pixels, places: Floats) -> "Solid":
        return cls(shape * (1, -1, -1) * _METRES_A_UNIT, triangles, texture, places)

    def glb(self) -> bytes:
        points = self.points.astype("<f4")
        parts = [
            points.tobytes(),
            normals(self.points, self.triangles).astype("<f4").tobytes(),
            self.places.astype("<f4").tobytes(),
            self.triangles.astype("<u2").tobytes(),
            encode_jpeg(self.texture, quality=95),
        ]
        views, body = [], b""
        for part, target in zip(parts, (_VERTICES, _VERTICES, _VERTICES, _INDICES, None), strict=True):
            views.append({"buffer": 0, "byteOffset": len(body), "byteLength": len(part)})
            if target:
                views[-1]["target"] = target
            body += _padded(part, b"\0")
        each_point = {"componentType": _FLOAT, "count": len(points)}
        bounds = {"min": points.min(axis=0).tolist(), "max": points.max(axis=0).tolist()}
        surface = {"attributes": {"POSITION": 0, "NORMAL": 1, "TEXCOORD_0": 2}, "indices": 3, "material": 0}
        skin = {
            "pbrMetallicRoughness": {"baseColorTexture": {"index": 0}, "metallicFactor": 0},
            # The photos' own light is already in the texture.
            "extensions": {"KHR_materials_unlit": {}},
        }
        described = {
            "asset": {"version": "2.0", "generator": "vultus"},
            "extensionsUsed": ["KHR_materials_unlit"],
            "scene": 0,
            "scenes": [{"nodes": [0]}],
            "nodes": [{"name": "face", "mesh": 0}],
            "meshes": [{"primitives": [surface]}],
            "materials": [skin],
            "textures": [{"source": 0}],
            "images": [{"bufferView": 4, "mimeType": "image/jpeg"}],
            "accessors": [
                {"bufferView": 0, "type": "VEC3", **each_point, **bounds},
                {"bufferView": 1, "type": "VEC3", **each_point},
                {"bufferView": 2, "type": "VEC2", **each_point},
                {"bufferView": 3, "type": "SCALAR", "componentType": _UNSIGNED_SHORT, "count": self.triangles.size},
            ],
            "bufferViews": views,
            "buffers": [{"byteLength": len(body)}],
        }
        text = _padded(json.dumps(described).encode(), b" ")
        chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(body), b"BIN") + body
        return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks

    def obj_files(self, stem: str) -> dict[str, bytes]:
        """Return the contents of STEM.jpg, STEM.mtl and STEM.obj, by name."""
        lines = [
            f"mtllib {stem}.mtl",
            *("v {:.6f} {:.6f} {:.6f}".format(*point) for point in self.points),
            *(f"vt {across:.5f} {1 - down:.5f}" for across, down in self.places),
            *("vn {:.4f} {:.4f} {:.4f}".format(*normal) for normal in normals(self.points, self.triangles)),
            "usemtl skin",
            *("f {0}/{0}/{0} {1}/{1}/{1} {2}/{2}/{2}".format(*corners) for corners in self.triangles + 1),
        ]
        return {
            f"{stem}.jpg": encode_jpeg(self.texture, quality=95),
            f"{stem}.mtl": f"newmtl skin\nKd 1 1 1\nKs 0 0 0\nmap_Kd {stem}.jpg\n".encode(),
            f"{stem}.obj": "\n".join([*lines, ""]).encode(),
        }


def _padded(part: bytes, filler: bytes) -> bytes:
    return part + filler * (-len(part) % 4)
