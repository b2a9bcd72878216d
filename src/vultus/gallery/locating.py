"""A gallery's location, file or URL, to its database."""

import os
import re
from pathlib import Path
from typing import TypeAlias

from vultus.gallery.database import Database, Fill
from vultus.gallery.postgres import holds_gallery, open_url
from vultus.gallery.sqlite import open_file

Location: TypeAlias = str | os.PathLike[str]


def url_of(location: Location) -> str | None:
    """Return the location if it is a URL, even one that `Path` took a slash from: it may hold a password."""
    found = re.fullmatch(r"\s*([A-Za-z][\w+]+):/{1,2}(.*)", os.fspath(location), re.DOTALL)
    return found and f"{found[1].lower()}://{found[2]}"


def absolute(location: Location) -> str:
    return url_of(location) or str(Path(location).resolve())


def exists(location: Location) -> bool:
    url = url_of(location)
    return holds_gallery(url) if url else Path(location).exists()


def connect(location: Location, fill_if_new: Fill | None) -> Database:
    """Open a gallery's database. Only with `fill_if_new` is one created where there is none."""
    url = url_of(location)
    return open_url(url, fill_if_new) if url else open_file(os.fspath(location), fill_if_new)
