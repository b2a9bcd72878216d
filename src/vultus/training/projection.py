"""Fitting the map from embeddings to templates. Every parameter is an average over many people."""

from dataclasses import replace

import numpy as np
from sklearn.cluster import KMeans
from sklearn.utils.extmath import randomized_svd

from vultus.arrays import Flags, Floats, Integers
from vultus.matching.projection import Projection, Reach, softmax, unit
from vultus.training.labelled import ADULT_FROM, LabelledFaces

# No average is taken over fewer people, so that none is one person's likeness.
LEAST_PEOPLE = 10
_WIDEST = 512
_NARROWED = 160
_AGE_EDGES = (2, 4, 7, 13, ADULT_FROM, 45)
_AGED_YEARS = 5
_YOUNG_UNDER = 10

# Chosen by cross-validation over people.
_GATE_SOFTNESS = 4.0
_SHIFT_SHARE = 0.9
_WEIGHT_AGED = 0.7
_WEIGHT_TURNED = 0.3
_WEIGHT_OTHERS = 0.3
# A trained network has done most of the whitening already; a wide, hand-crafted descriptor none of it.
_RIDGE, _RIDGE_NARROWED = 2.0, 0.1
_BETWEEN_POWER = 0.15
_AXES = 32
_CLUSTERS = 12
_PRIOR_PEOPLE = 10


def fit_projection(faces: LabelledFaces) -> Projection:
    """Return the map that removes age, pose and medium, and whitens what varies within a person."""
    embeddings = unit(faces.embeddings)
    usual = faces.photo & faces.adult & ~faces.profile
    mean = embeddings[usual if faces.count_people(usual) >= LEAST_PEOPLE else faces.photo].mean(axis=0)
    centred = embeddings - mean
    basis = np.empty((0, 0), np.float32)
    if len(mean) > _WIDEST:
        basis = _main_directions(centred[faces.photo])
        centred = centred @ basis
    sketch_shift = _sketch_shift(centred, faces)
    centred, photos = centred[~faces.sketch], faces[~faces.sketch]
    gate, gate_bias, shifts = _conditions(centred, photos)
    rest = unit(centred - softmax(centred @ gate + gate_bias) @ shifts)
    whitening = _whitening(rest[photos.photo], photos[photos.photo], _RIDGE_NARROWED if basis.size else _RIDGE)
    parts = (mean, basis, sketch_shift, gate, gate_bias, shifts, whitening)
    return Projection(*(part.astype(np.float32) for part in parts))


def with_own_sketches(projection: Projection, faces: LabelledFaces) -> Projection:
    """Return the map adapted to these faces' drawings, if there are enough; every artist has a style."""
    if faces.count_people(faces.sketch) < LEAST_PEOPLE:
        return projection
    shift = _sketch_shift(projection.centred(faces.embeddings), faces)
    return replace(projection, sketch_shift=shift.astype(np.float32))


def fit_reach(vectors: Floats, faces: LabelledFaces) -> Reach:
    """Return a Gaussian for each population, named by the labels or found among the faces."""
    populations = _labelled_populations(faces) + _clusters(faces) or [np.ones(len(faces), bool)]
    overall = np.cov(vectors.T)
    centres, axes, floors = [], [], []
    kept = min(_AXES, vectors.shape[1] - 1)
    for rows in populations:
        trust = 1 / (1 + _PRIOR_PEOPLE / faces.count_people(rows))
        variances, directions = np.linalg.eigh(trust * np.cov(vectors[rows].T) + (1 - trust) * overall)
        floor = max(variances[:-kept].mean(), 1e-9)
        centres.append(vectors[rows].mean(axis=0))
        axes.append(directions[:, -kept:] * np.sqrt(np.maximum(variances[-kept:] - floor, 0)))
        floors.append(floor)
    # Half precision is ample for the axes, and halves the file.
    parts = np.transpose(centres), np.hstack(axes).astype(np.float16), floors
    return Reach(*(np.array(part, np.float32) for part in parts))


def _labelled_populations(faces: LabelledFaces) -> list[Flags]:
    # Young children resemble each other more than their elders, and a boy is then hardly told from a girl.
    young = faces.age < _YOUNG_UNDER
    kinds = list(faces.conditions().values())
    kinds += [rows & ~young for rows in faces.sexes().values()]
    kinds += [rows & age for rows in faces.groups().values() for age in (young, ~young)]
    return [rows for rows in kinds if faces.count_people(rows) >= 3 * LEAST_PEOPLE]


def _clusters(faces: LabelledFaces) -> list[Flags]:
    """Return groups of like faces, which stand in for the labels that a manifest lacks."""
    count = min(_CLUSTERS, faces.count_people() // (6 * LEAST_PEOPLE))
    if count < 2:
        return []
    embeddings = unit(faces.embeddings)
    # One face a person, or a much-photographed person would be a cluster.
    first = np.unique(faces.people, return_index=True)[1]
    labels = KMeans(count, n_init=1, random_state=0).fit(embeddings[first]).predict(embeddings)
    clusters = [labels == label for label in range(count)]
    return [rows for rows in clusters if faces.count_people(rows) >= 3 * LEAST_PEOPLE]


def _main_directions(centred: Floats) -> Floats:
    directions = randomized_svd(centred, min(_NARROWED, len(centred) - 1), n_iter=3, random_state=0)[2].T
    # Few distinct values, so that the file packs small; the rest of the fit absorbs the rounding.
    return np.asarray(np.round(directions * 256) / 256, np.float32)


def _sketch_shift(centred: Floats, faces: LabelledFaces) -> Floats:
    """Return how drawings differ from photos: of the same people where enough have both, else of anyone."""
    both = np.isin(faces.people, np.intersect1d(faces.people[faces.sketch], faces.people[faces.photo]))
    if faces.count_people(both) < LEAST_PEOPLE:
        both[:] = True
    if faces.count_people(faces.sketch) < LEAST_PEOPLE:
        return np.zeros(centred.shape[1])
    return np.asarray(centred[both & faces.sketch].mean(axis=0) - centred[both & faces.photo].mean(axis=0))


def _conditions(centred: Floats, faces: LabelledFaces) -> tuple[Floats, Floats, Floats]:
    """Return a soft linear discriminant of age band, profile and damage, and what each adds to an embedding."""
    condition = np.digitize(np.nan_to_num(faces.age, nan=ADULT_FROM), _AGE_EDGES)
    condition[faces.profile] = -1
    condition[faces.degraded] = -2
    known = [value for value in np.unique(condition) if faces.count_people(condition == value) >= 2 * LEAST_PEOPLE]
    if len(known) < 2:
        return np.zeros((centred.shape[1], 1)), np.zeros(1), np.zeros((1, centred.shape[1]))
    means = np.array([centred[condition == value].mean(axis=0) for value in known])
    spread = _scatter(centred, condition)
    spread += np.eye(len(spread)) * np.trace(spread) / faces.count_people()
    gate = np.linalg.solve(spread, means.T) / _GATE_SOFTNESS
    gate_bias = -(means.T * gate).sum(axis=0) / 2
    shares = softmax(centred @ gate + gate_bias)
    shifts = np.linalg.solve(shares.T @ shares + 5 * np.eye(len(known)), shares.T @ centred)
    return gate, gate_bias, _SHIFT_SHARE * shifts


def _whitening(vectors: Floats, faces: LabelledFaces, ridge: float) -> Floats:
    width = vectors.shape[1]
    person = np.unique(faces.people, return_inverse=True)[1]
    oldest, youngest = np.full((2, person.max() + 1), np.nan)
    np.fmax.at(oldest, person, faces.age)
    np.fmin.at(youngest, person, faces.age)
    aged = (oldest - youngest >= _AGED_YEARS)[person]
    turned = np.isin(person, person[faces.profile]) & ~aged
    # Photos years apart are few, and would be drowned by the rest if each counted the same.
    within = np.zeros((width, width))
    for weight, rows in ((_WEIGHT_AGED, aged), (_WEIGHT_TURNED, turned), (_WEIGHT_OTHERS, ~aged & ~turned)):
        if repeats := int(rows.sum()) - faces.count_people(rows):
            within += weight * repeats / (repeats + width) * _scatter(vectors[rows], person[rows])
    whitening = _power(within, -0.5, ridge=ridge + width / (len(faces) - faces.count_people()))
    # As in PLDA, directions in which people differ most then count for more.
    between = np.cov((vectors[np.unique(person, return_index=True)[1]] @ whitening).T)
    return whitening @ _power(between, _BETWEEN_POWER, ridge=4 * width / faces.count_people())


def _scatter(vectors: Floats, labels: Integers) -> Floats:
    """Return the covariance of vectors about the mean of their label."""
    _, label, counts = np.unique(labels, return_inverse=True, return_counts=True)
    sums = np.add.reduceat(vectors[np.argsort(label)], np.cumsum(counts) - counts)
    residuals = vectors - (sums / counts[:, None])[label]
    return np.asarray(residuals.T @ residuals / (len(vectors) - len(counts)))


def _power(covariance: Floats, power: float, *, ridge: float) -> Floats:
    """Return a power of a covariance scaled to a mean variance of 1, with `ridge` added to each variance."""
    variances, directions = np.linalg.eigh(covariance)
    return np.asarray((directions * (variances / max(variances.mean(), 1e-12) + ridge) ** power) @ directions.T)
