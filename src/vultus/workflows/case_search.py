"""`search --save`: a search that is kept in a case."""

from typing import Unpack

from vultus.errors import InputError, Status
from vultus.workflows.examining import examine, save_to_case
from vultus.workflows.probes import one_group
from vultus.workflows.search import SearchOptions
from vultus.workflows.search_results import SearchResult
from vultus.workflows.session import Bound
from vultus.workflows.sources import Source


def search_and_save(gallery: Bound, media: Source, **options: Unpack[SearchOptions]) -> SearchResult:
    """Return the search's result. One that is refused is not saved."""
    if not (case := options.get("case")):
        raise InputError("--save needs --case REFERENCE")
    entries, face = one_group(media, options.pop("sketch", ())), options.pop("face", None)
    # The case records each option that was set, and those left off would only clutter its report.
    chosen: SearchOptions = {name: value for name, value in options.items() if value is not None and value is not False}  # type: ignore[assignment]
    examination = examine(gallery, entries, [None if face is None else str(face)] * len(entries), **chosen)
    if examination.result.status is Status.OK:
        save_to_case(gallery, examination, case)
    return examination.result
