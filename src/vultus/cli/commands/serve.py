"""`vultus serve`."""

import signal
import sys
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

import typer

from vultus.cli.app import CalibrationOption, GalleryArgument, JsonOption, PackOption, app
from vultus.cli.present import say, show, show_json
from vultus.errors import MissingExtra

if TYPE_CHECKING:
    from vultus.server.running import Started


@app.command()
def serve(
    gallery: GalleryArgument,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A further name that the server is reached by.")
    ] = None,
    max_upload: Annotated[int, typer.Option(min=1, metavar="MB", help="The largest request.")] = 500,
    profile: Annotated[str, typer.Option(metavar="NAME|FILE", help="The ID-photo checks.")] = "passport",
    pack: PackOption = None,
    calibration: CalibrationOption = None,
    json: JsonOption = False,
) -> None:
    """Start the web app and the REST API."""
    if not all(map(find_spec, ("fastapi", "uvicorn", "prometheus_client", "python_multipart"))):
        raise MissingExtra("vultus serve", "server")
    from vultus.server import running
    from vultus.server.limits import MEGABYTE, Limits
    from vultus.workflows.gallery import Gallery

    def announce(started: "Started") -> None:
        # A service manager's stop closes the gallery as Ctrl-C does, so that its file is whole by itself.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if started.exposed:
            say("Warning: faces and tokens will cross the network unencrypted. Put a TLS proxy in front.")
        if json:
            show_json(started)
        else:
            show(f"Serving {served.store.name} at {started.url} (Ctrl-C stops it)")
            if started.token:
                show(f"\nSign in:  {started.sign_in}\nToken:    {started.token}\n")
                show("This is the token of `admin`, for the browser and for REST. It is not shown again.")
            else:
                show("Sign in with your token. For a new one: vultus token add GALLERY NAME --role admin")
        sys.stdout.flush()

    limits = Limits(upload_bytes=max_upload * MEGABYTE)
    with Gallery(gallery, pack=pack, calibration=calibration) as served, suppress(KeyboardInterrupt):
        running.serve(
            served,
            host=host,
            port=port,
            allowed_hosts=allow_host or (),
            limits=limits,
            profile=profile,
            announce=announce,
        )
