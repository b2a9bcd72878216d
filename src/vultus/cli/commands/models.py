from typing import Annotated

import typer

from vultus.cli import app as shared
from vultus.cli.app import Exit, app
from vultus.cli.present import say, show, show_json, show_table


@app.command()
def models(
    download: Annotated[bool, typer.Option("--download", help="Fetch the missing files now.")] = False,
    pack: shared.PackOption = None,
    json: shared.JsonOption = False,
) -> None:
    """List the packs and their model files."""
    from vultus.workflows.models import list_models

    found = list_models(pack=pack, download=download)
    if json:
        show_json(found)
    else:
        packs = [(one.name, one.fingerprint, one.dimension, one.calibration or "none") for one in found.packs]
        show_table(("Pack", "Fingerprint", "Values", "Calibration"), packs)
        show_table(("File", "State", "Licence"), [(one.name, one.state, one.licence) for one in found.files])
        show(f"Folder: {found.files[0].path.parent}")
        if not download and any(one.state == "missing" for one in found.files):
            show("Missing files are downloaded on first use, or now with `vultus models --download`.")
    problems = [one.message for one in found.files if one.message]
    for problem in problems:
        say(f"vultus: {problem}")
    if problems and download:
        raise typer.Exit(Exit.UNUSABLE)
