"""`search --rerank`: another order for the candidates, from stated or estimated labels."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import TypeAlias

import numpy as np

from vultus.arrays import Floats, Integers
from vultus.errors import InputError
from vultus.face.record import Face
from vultus.gallery.records import StoredFace
from vultus.gallery.store import Store
from vultus.matching.attributes import Attributes, AttributesChoice, Estimator, load_attributes
from vultus.matching.reranking import Clue, Record, order_by_features, order_by_labels, order_softly, step_of
from vultus.workflows.narrowing import check_condition
from vultus.workflows.search_results import Candidate, RerankLabel, SearchResult
from vultus.workflows.session import Bound

RULES = ("soft", "labels", "features")
# A clip's faces come best first, and a few of them say as much as all.
_FACES_A_PIECE = 3
# Stands in where a pack has no quality predictor.
_MIDDLING_QUALITY = 50

# Labels such as "sex=male:0.8", and at most one file of estimators.
RerankChoice: TypeAlias = AttributesChoice | Sequence[AttributesChoice] | None


@dataclass(frozen=True, slots=True, eq=False)
class Reranker:
    """A stated label takes the place of the estimate for its column."""

    rule: str
    stated: tuple[Clue, ...]
    attributes: Attributes | None

    @classmethod
    def create(cls, gallery: Bound, choice: RerankChoice, rule: str = "soft") -> "Reranker | None":
        """Check what was asked against the gallery; None if nothing was."""
        if rule not in RULES:
            raise InputError(f"--rerank-by must be {', '.join(RULES[:-1])} or {RULES[-1]}, not {rule!r}")
        given = [choice] if isinstance(choice, str | os.PathLike | Attributes) else list(choice or ())
        stated = tuple(Clue.stated(one) for one in given if isinstance(one, str) and _is_label(one))
        files = [one for one in given if not (isinstance(one, str) and _is_label(one))]
        if len(files) > 1:
            raise InputError("--rerank takes labels such as sex=male:0.8, and at most one file of estimators")
        for clue in stated:
            check_condition(gallery.store, clue.label)
        attributes = load_attributes(gallery.pack, files[0]) if files else None
        if rule == "features" and (stated or not attributes):
            raise InputError("--rerank-by features takes one file made by `vultus train attributes`, and no labels")
        if attributes and not stated and rule != "features":
            _check_recorded(gallery.store, attributes)
        return cls(rule, stated, attributes) if given else None

    @property
    def needs_crops(self) -> bool:
        """Whether probes must be read with their heads' crops."""
        return self.attributes is not None and self.attributes.method != "embedding"

    def reranked(self, store: Store, result: SearchResult) -> SearchResult:
        """Return the same candidates, scores and decisions in another order. Matches stay in front."""
        if not result.candidates:
            return result
        faces = [face for piece in result.pieces for face in piece.faces[:_FACES_A_PIECE]]
        estimates = self._estimates(faces)
        candidates = result.candidates
        if self.rule == "features":
            order = self._by_features(store, candidates, estimates)
        else:
            order = self._by_labels(store, candidates, [*self.stated, *(one.clue for one in estimates)])
        behind = [place for place in order.tolist() if not candidates[place].match]
        places = [place for place, candidate in enumerate(candidates) if candidate.match] + behind
        labels = [RerankLabel(str(clue.label), clue.reliability, estimated=False) for clue in self.stated]
        labels += [RerankLabel(str(one.clue.label), one.probability, estimated=True) for one in estimates]
        return replace(
            result,
            candidates=tuple(
                replace(candidates[place], rank=rank, rank_by_score=candidates[place].rank)
                for rank, place in enumerate(places, start=1)
            ),
            reranked_by=tuple(labels),
        )

    def _estimates(self, faces: Sequence[Face]) -> list["_Estimate"]:
        if self.attributes is None or not (readable := list(filter(self.attributes.can_read, faces))):
            return []
        inputs = self.attributes.inputs(readable)
        stated = {clue.label.column for clue in self.stated}
        clarity = max(_MIDDLING_QUALITY if face.quality is None else face.quality for face in readable) / 100
        estimates = []
        for estimator in sorted(self.attributes.estimators, key=lambda one: step_of(one.column)):
            if estimator.column not in stated:
                probabilities, features = (each.mean(axis=0) for each in estimator(inputs))
                estimates.append(
                    _Estimate(estimator, estimator.clue(probabilities, clarity), float(probabilities.max()), features)
                )
        return estimates

    def _by_labels(self, store: Store, candidates: Sequence[Candidate], clues: Sequence[Clue]) -> Integers:
        stored = store.faces_of([candidate.subject_id for candidate in candidates])
        records = [list(map(_record, stored.get(candidate.subject_id, ()))) for candidate in candidates]
        if self.rule == "labels":
            return order_by_labels(clues, records, date.today())
        return order_softly(_scores(candidates), clues, records, date.today())

    def _by_features(self, store: Store, candidates: Sequence[Candidate], estimates: Sequence["_Estimate"]) -> Integers:
        stored = store.faces([candidate.face_id for candidate in candidates], crops=self.needs_crops)
        likenesses = np.full((len(estimates), len(candidates)), np.nan)
        for place, candidate in enumerate(candidates):
            found = stored.get(candidate.face_id)
            if self.attributes and found and self.attributes.can_read(found.face):
                inputs = self.attributes.inputs([found.face])
                likenesses[:, place] = [one.estimator(inputs)[1][0] @ one.features for one in estimates]
        return order_by_features(_scores(candidates), list(likenesses))


@dataclass(frozen=True, slots=True, eq=False)
class _Estimate:
    estimator: Estimator
    clue: Clue
    probability: float
    features: Floats


def _is_label(text: str) -> bool:
    return any(sign in text for sign in "=<>") and not text.endswith(".npz")


def _check_recorded(store: Store, attributes: Attributes) -> None:
    columns = [estimator.column for estimator in attributes.estimators]
    if not set(columns) & set(store.label_columns()):
        raise InputError(
            f"{store.name}: records none of {', '.join(columns)}, so no estimate can be compared with it; "
            "use --rerank-by features"
        )


def _record(face: StoredFace) -> Record:
    return Record(face.source.covariates, face.source.age, face.source.taken)


def _scores(candidates: Sequence[Candidate]) -> Floats:
    return np.array([candidate.score for candidate in candidates])
