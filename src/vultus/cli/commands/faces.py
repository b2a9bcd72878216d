"""vultus faces"""

from pathlib import Path
from typing import Annotated

import typer

from vultus.cli.app import Exit, JsonOption, PackOption, app
from vultus.cli.present import progress_bars, say, show_json, show_table


@app.command()
def faces(
    media: Annotated[Path, typer.Argument(metavar="MEDIA", help="A photo, a clip or an .an2 transaction.")],
    thumbnails: Annotated[
        Path | None, typer.Option("--thumbnails", "-o", metavar="FOLDER", help="Save each person's head here.")
    ] = None,
    pack: PackOption = None,
    json: JsonOption = False,
) -> None:
    """List the people in a photo or clip, under the numbers that --face takes."""
    from vultus.workflows.faces import list_faces

    with progress_bars() as progress:
        listed = list_faces(media, pack=pack, thumbnails=thumbnails, progress=progress)
    if json:
        show_json(listed)
    elif listed.people:
        columns: dict[str, list[object]] = {
            "Face": [person.number for person in listed.people],
            "First seen": [_clock(person.start) for person in listed.people],
            "Last seen": [_clock(person.end) for person in listed.people],
            "In view": [_clock(person.seconds) for person in listed.people],
            "Best frame": [_clock(person.time) for person in listed.people],
            "Box (left, top, size)": ["{:.0f}, {:.0f}, {:.0f} × {:.0f}".format(*p.box) for p in listed.people],
            "View": [person.view for person in listed.people],
            "Quality": [person.quality and f"{person.quality:.0f}" for person in listed.people],
            "Thumbnail": [person.thumbnail_file for person in listed.people],
        }
        filled = {title: cells for title, cells in columns.items() if any(cells)}
        show_table(list(filled), zip(*filled.values(), strict=True))
    if listed.message:
        say(f"vultus: {listed.message}")
    if not listed.people:
        raise typer.Exit(Exit.UNUSABLE)


def _clock(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours = f"{minutes // 60}:" if minutes >= 60 else ""
    return f"{hours}{minutes % 60:02}:{tenths / 10:04.1f}"
