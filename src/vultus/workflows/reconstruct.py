"""One person's media to a textured 3D shape and pose-corrected views, for an examiner to look at."""

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from PIL import Image

from vultus.arrays import Pixels
from vultus.errors import InputError, Refused, Status
from vultus.face.choosing import parse_face_choice
from vultus.face.record import PROFILE_FROM, Face
from vultus.face.rendering import render, ssim_quality, texture
from vultus.face.shape import build_shape
from vultus.matching.calibration import load_calibration
from vultus.models.pack import PackChoice, load_pack
from vultus.output import NOT_IN_JSON, atomic_path
from vultus.progress import Progress, silent
from vultus.reports.solids import Solid
from vultus.workflows.acquire import Reader, acquire
from vultus.workflows.faces import output_folder
from vultus.workflows.modelling import Modeller
from vultus.workflows.probes import make_probe, one_group
from vultus.workflows.sources import Source

Format: TypeAlias = Literal["glb", "obj"]

MOST_VIEWS = 12
_TURNS = {"front": 0, "left-30": -30, "right-30": 30, "left-60": -60, "right-60": 60}
# A clip's frame is left out if its corrected view has less than this share of the best frame's SSIM.
_LEAST_FRAME_SSIM = 0.6
_NOTABLY_MIRRORED = 0.03


@dataclass(frozen=True, slots=True)
class SourceView:
    """One face given, and whether the shape `used` it. A profile has no corrected view, and so no `ssim`."""

    path: str
    time: float | None
    yaw: float
    used: bool
    ssim: float | None
    mirrored: float | None
    corrected: Pixels | None = field(repr=False, metadata=NOT_IN_JSON)
    file: str | None


@dataclass(frozen=True, slots=True)
class Reconstruction:
    """`pictures` show the shape from the front and turned. `ssim` and `mirrored` are of the front.

    `refused` holds a message for each input that was left out, and `files` what was written.
    """

    ssim: float
    mirrored: float
    views: tuple[SourceView, ...]
    solid: Solid = field(repr=False, metadata=NOT_IN_JSON)
    pictures: dict[str, Pixels] = field(repr=False, metadata=NOT_IN_JSON)
    refused: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()

    def save(self, folder: str | os.PathLike[str], *, format: Format = "glb") -> tuple[Path, ...]:
        """Write the shape, its pictures and each corrected view, and return their paths."""
        if format not in get_args(Format):
            raise InputError(f"the format must be glb or obj, not {format!r}")
        contents = {"shape.glb": self.solid.glb()} if format == "glb" else self.solid.obj_files("shape")
        contents |= {f"{name}.png": _png(pixels) for name, pixels in self.pictures.items()}
        contents |= {view.file: _png(view.corrected) for view in self.views if view.file and view.corrected is not None}
        folder = _unused_folder(folder)
        for name, content in contents.items():
            with atomic_path(output_folder(folder) / name) as scratch:
                scratch.write_bytes(content)
        return tuple(folder / name for name in contents)


def reconstruct(
    media: Source,
    output: str | os.PathLike[str] | None = None,
    *,
    format: Format = "glb",
    pack: PackChoice = None,
    face: str | int | None = None,
    same_person: bool = False,
    progress: Progress = silent,
) -> Reconstruction:
    """Build one person's shape from photos, clips and transactions; with `output`, a new folder, save it."""
    if output is not None:
        _unused_folder(output)
    pack = load_pack(pack)
    read = list(acquire(one_group(media), Reader(pack, parse_face_choice(face), crop=True), progress=progress))
    probe = make_probe(read, load_calibration(pack), same_person=same_person)
    if probe.status is Status.SEVERAL_PEOPLE:
        odd = ", ".join(piece.path for piece in probe.pieces if piece.other_person)
        raise Refused(probe.status, f"{odd}: seems to show another person; use --same-person if it does not")
    if probe.status is not Status.OK:
        raise Refused(probe.status, probe.message)
    built = reconstruct_faces([(piece.path, face) for piece in probe.used for face in piece.faces], Modeller(pack))
    built = replace(built, refused=tuple(piece.message for piece in probe.pieces if piece.message))
    return built if output is None else replace(built, files=built.save(output, format=format))


def reconstruct_faces(named: Sequence[tuple[str, Face]], modeller: Modeller) -> Reconstruction:
    """Build a shape from one person's (name, face) pairs, such as a gallery's faces with their crops."""
    named = [(name, face) for name, face in named if face.crop and face.kind != "sketch"]
    if not named:
        raise InputError("a 3D shape needs a photo or a clip: a sketch or a bare embedding will not do")
    views = [_source_view(number, name, face, modeller) for number, (name, face) in enumerate(named, start=1)]
    if all(view.ssim is None for view in views):
        raise InputError(f"{named[0][0]}: a 3D shape needs a view within {PROFILE_FROM:.0f}° of the front")
    chosen = _chosen(views)
    shots, average = [modeller.shot(named[position][1]) for position in chosen], modeller.average
    shape = build_shape(shots, average)
    drawn = {name: render(shape, shots, average, yaw=yaw) for name, yaw in _TURNS.items()}
    marked = {"front-mirrored": drawn["front"].marked()} if drawn["front"].mirrored >= _NOTABLY_MIRRORED else {}
    return Reconstruction(
        ssim=ssim_quality(drawn["front"], average),
        mirrored=drawn["front"].mirrored,
        views=tuple(replace(view, used=position in chosen) for position, view in enumerate(views)),
        solid=Solid.of(shape, average.triangles, *texture(shape, shots, average)),
        pictures={name: rendering.pixels for name, rendering in drawn.items()} | marked,
    )


def _source_view(number: int, name: str, face: Face, modeller: Modeller) -> SourceView:
    yaw, view = modeller.shot(face).yaw, modeller.corrected(face)
    if view is None:
        return SourceView(name, face.time, yaw, False, None, None, None, None)
    return SourceView(name, face.time, yaw, False, view.ssim, view.mirrored, view.pixels, f"corrected-{number}.png")


def _chosen(views: Sequence[SourceView]) -> list[int]:
    """Return the positions of the view with the best SSIM and then, in turn, of those from the newest angle."""
    ranked = sorted(range(len(views)), key=lambda at: (views[at].ssim is None, -(views[at].ssim or 0)))
    best = {views[at].path: views[at].ssim or 0 for at in reversed(ranked)}
    chosen, left = (
        ranked[:1],
        [
            at
            for at in ranked[1:]
            if views[at].time is None or (views[at].ssim or 1) >= _LEAST_FRAME_SSIM * best[views[at].path]
        ],
    )
    while left and len(chosen) < MOST_VIEWS:
        chosen.append(max(left, key=lambda at: min(abs(views[at].yaw - views[had].yaw) for had in chosen)))
        left.remove(chosen[-1])
    return chosen


def _unused_folder(folder: str | os.PathLike[str]) -> Path:
    # Pictures of two people in one folder could pass for one person's.
    folder = Path(folder)
    if folder.is_dir() and any(any(folder.glob(ours)) for ours in ("shape.*", "corrected-*.png", "front.png")):
        raise InputError(f"{folder}: already holds a reconstruction; name another folder")
    return folder


def _png(pixels: Pixels) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()
