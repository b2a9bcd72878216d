"""vultus gallery check | backup | export | import | upgrade | calibrate"""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from vultus.cli.app import (
    CalibrationOption,
    CaseOption,
    Exit,
    GalleryArgument,
    JsonOption,
    PackOption,
    gallery_app,
)
from vultus.cli.present import progress_bars, say, show, show_json
from vultus.errors import InputError


def _report(result: object, sentence: str, as_json: bool) -> None:
    if as_json:
        show_json(result)
    else:
        show(sentence)


@gallery_app.command()
def check(gallery: GalleryArgument, as_json: JsonOption = False) -> None:
    """Check the file, every row and the audit log's hash chain. Exits with 2 if anything is wrong."""
    from vultus.gallery.store import Store
    from vultus.workflows.gallery_upkeep import check_gallery

    with Store.open(gallery) as store, progress_bars() as progress:
        found = check_gallery(store, progress=progress)
    whole = (
        f"OK: {found.subjects:,} subjects, {found.faces:,} faces, {found.audit_records:,} audit records\n"
        f"The log's last hash is {found.audit_hash}"
    )
    notes = [note[0].upper() + note[1:] for note in (*found.repaired, *found.problems)]
    _report(found, "\n".join([*notes, whole] if found.ok else notes), as_json)
    if not found.ok:
        say(f"vultus: {store.name}: damaged: {found.problems[0]}")
        raise typer.Exit(Exit.UNUSABLE)


@gallery_app.command()
def backup(
    gallery: GalleryArgument,
    target: Annotated[str, typer.Argument(metavar="TARGET", help="A new file, or an empty database's URL.")],
    as_json: JsonOption = False,
) -> None:
    """Copy a gallery while it is in use, also between a file and PostgreSQL."""
    from vultus.gallery.store import Store
    from vultus.workflows.gallery_upkeep import back_up

    with Store.open(gallery) as store, progress_bars() as progress:
        copy = back_up(store, target, progress=progress)
    _report(copy, f"Copied {copy.subjects:,} subjects and {copy.faces:,} faces", as_json)


@gallery_app.command()
def export(
    gallery: GalleryArgument,
    folder: Annotated[Path | None, typer.Argument(metavar="FOLDER", help="A new or empty folder.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FOLDER", help="The same.")] = None,
    crops: Annotated[bool, typer.Option(help="Write each face's crop as a JPEG.")] = True,
    case: CaseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the faces as a Parquet table, with their crops."""
    from vultus.gallery.store import Store
    from vultus.workflows.gallery_export import export_gallery

    if not (target := folder or output) or (folder and output):
        raise InputError("name one FOLDER to export to")
    with Store.open(gallery) as store, progress_bars() as progress:
        done = export_gallery(store, target, crops=crops, case=case, progress=progress)
    _report(done, f"Exported {done.faces:,} faces to {done.folder}", as_json)


@gallery_app.command("import")
def import_(
    gallery: GalleryArgument,
    source: Annotated[
        Path,
        typer.Argument(metavar="SOURCE", help="An export, or a Parquet table with subject and embedding."),
    ],
    pack: PackOption = None,
    case: CaseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add exported faces, or embeddings made elsewhere by the same pack."""
    from vultus.workflows.gallery_import import import_faces

    with progress_bars() as progress:
        done = import_faces(gallery, source, pack=pack, case=case, progress=progress)
    _report(done, f"Added {done.added:,} faces; {done.already_there:,} were there already", as_json)


@gallery_app.command()
def upgrade(
    gallery: GalleryArgument,
    pack: Annotated[str, typer.Option(metavar="NAME|FOLDER", help="The pack to change to.")],
    calibration: CalibrationOption = None,
    erase_uncropped: Annotated[
        bool, typer.Option("--erase-uncropped", help="Erase the imported faces that have no crop to embed.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Change to another pack, embedding the stored crops again. Run it again to resume."""
    from vultus.gallery.store import Store
    from vultus.workflows import gallery_upgrade

    with Store.open(gallery) as store, progress_bars() as progress:
        done = gallery_upgrade.upgrade(
            store, pack, calibration=calibration, erase_uncropped=erase_uncropped, progress=progress
        )
    erased = f", {done.erased:,} without a crop erased" if done.erased else ""
    _report(
        done,
        f"{done.faces:,} faces are on the pack {done.pack}: {done.embedded:,} embedded now{erased}",
        as_json,
    )


@gallery_app.command()
def calibrate(
    gallery: GalleryArgument,
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Made by `vultus calibrate`.")] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Go back to the pack's own calibration.")] = False,
    pack: PackOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a calibration the gallery's own, without embedding again."""
    from vultus.workflows.gallery_upgrade import recalibrate
    from vultus.workflows.session import Session

    if reset == (file is not None):
        raise InputError("give either a calibration FILE or --reset")
    with closing(Session(gallery, pack)) as session, progress_bars() as progress:
        done = recalibrate(session.bound(), file, progress=progress)
    _report(done, f"{done.faces:,} faces are now scored with the calibration {done.calibration}", as_json)
