"""Setting up, answering and exporting studies."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Form, Response

from vultus.casework.studies import Study
from vultus.casework.study_design import StudyKind
from vultus.casework.tokens import Role
from vultus.server.access import Asking, routes
from vultus.server.rest.shapes import Id, Word, reply, returns
from vultus.workflows import studies
from vultus.workflows.study_results import StudyResults, list_studies, zipped_study

raters = routes(Role.RATER, prefix="/api", tags=["Studies"])
admins = routes(Role.ADMIN, prefix="/api", tags=["Studies"])


@dataclass(frozen=True, slots=True)
class Answered:
    accepted: bool


@admins.get("/studies", **returns(list[StudyResults]))
def get_studies(caller: Asking) -> Response:
    """List the studies, with each rater's progress."""
    return reply(list_studies(caller.store))


@admins.post("/studies", **returns(Study, 201))
def create_study(
    caller: Asking,
    name: Word,
    kind: Annotated[StudyKind, Form()],
    cue: Annotated[list[str], Form(default_factory=list, description="A label to show in a second round.")],
    pairs: Annotated[int, Form(description="For each rater.")] = studies.DEFAULT_PAIRS,
    photos: Annotated[int, Form(description="For a quality study.")] = studies.DEFAULT_PHOTOS,
    seed: Annotated[int, Form()] = 0,
) -> Response:
    """Draw a study from the enrolled faces."""
    study = studies.create_study(
        caller.store, name, kind, pairs=pairs, photos=photos, cues=cue, seed=seed, actor=caller.name
    )
    return reply(study, 201)


@admins.delete("/studies/{study_id}", **returns(Study))
def delete_study(caller: Asking, study_id: Id) -> Response:
    """Delete a study with its answers."""
    return reply(studies.delete_study(caller.store, study_id, actor=caller.name))


@admins.get("/studies/{study_id}/export", **returns("application/zip"))
def export_study(caller: Asking, study_id: Id) -> Response:
    """Fetch a ZIP archive of the answers and the pictures that were shown."""
    archive = zipped_study(caller.gallery.session.bound(), study_id, actor=caller.name)
    disposition = f'attachment; filename="study-{study_id}.zip"'
    return Response(archive, media_type="application/zip", headers={"Content-Disposition": disposition})


@raters.post("/studies/{study_id}/join", **returns(studies.Participation))
def join_study(caller: Asking, study_id: Id) -> Response:
    """Draw the caller's trials."""
    return reply(studies.join_study(caller.store, study_id, caller.name))


@raters.post("/studies/{study_id}/answers", **returns(Answered))
def answer(
    caller: Asking,
    study_id: Id,
    position: Annotated[int, Form()],
    answer: Annotated[int, Form(ge=-2, le=2)],
    seconds: Annotated[float | None, Form(ge=0, le=1e9)] = None,
) -> Response:
    """Answer the caller's next trial. A wrong answer in the tutorial is not accepted."""
    accepted = studies.answer_question(caller.store, study_id, caller.name, position, answer, seconds=seconds)
    return reply(Answered(accepted))
