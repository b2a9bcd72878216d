"""vultus reconstruct"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from vultus.cli.app import Exit, FaceOption, JsonOption, PackOption, app
from vultus.cli.present import progress_bars, say, show, show_json, show_table


@app.command()
def reconstruct(
    media: Annotated[list[Path], typer.Argument(metavar="MEDIA...", help="Photos, clips or a folder of one person.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where the files go.")],
    format: Annotated[Literal["glb", "obj"], typer.Option(help="Binary glTF, or OBJ with its material.")] = "glb",
    same_person: Annotated[bool, typer.Option("--same-person", help="Go on even if the faces look unlike.")] = False,
    face: FaceOption = None,
    pack: PackOption = None,
    json: JsonOption = False,
) -> None:
    """Export one person's textured 3D shape and pose-corrected views."""
    from vultus.workflows.reconstruct import reconstruct

    with progress_bars() as progress:
        built = reconstruct(
            media, output, format=format, pack=pack, face=face, same_person=same_person, progress=progress
        )
    if json:
        show_json(built)
    else:
        rows = (
            (
                view.path if view.time is None else f"{view.path} at {view.time:.1f} s",
                f"{round(view.yaw):+}°",
                "yes" if view.used else "no",
                view.file or "none: a profile",
                None if view.ssim is None else f"{view.ssim:.2f}",
                None if view.mirrored is None else f"{view.mirrored:.0%}",
            )
            for view in built.views
        )
        show_table(["View", "Yaw", "In the shape", "Corrected view", "SSIM", "Mirrored"], rows)
        show(f"From the front, the shape has SSIM {built.ssim:.2f}, and {built.mirrored:.0%} of it is mirrored.")
        show(f"Wrote {len(built.files)} files to {output}")
    for message in built.refused:
        say(f"vultus: {message}")
    if built.refused:
        raise typer.Exit(Exit.SOME_REFUSED)
