"""The many trainings behind `train attributes`, run side by side. Importing this loads PyTorch."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from vultus.arrays import Floats
from vultus.cores import usable_cores
from vultus.matching.attributes import METHODS, Estimator, Method
from vultus.matching.people import number_people
from vultus.progress import Progress
from vultus.tables.entry import Entry
from vultus.training.attribute_labels import Classes
from vultus.training.attribute_networks import one_thread_each
from vultus.training.attributes import Confusion, Trained, estimator_of, fit, majority
from vultus.training.folds import FOLDS, folds_of_people


@dataclass(frozen=True, slots=True)
class _Job:
    """Train `method` for the column at `place`, without the people of `fold`; FOLDS leaves nobody out."""

    place: int
    method: Method
    fold: int


class Trials:
    def __init__(
        self,
        entries: Sequence[Entry],
        levelled: Floats,
        embeddings: Floats,
        columns: Sequence[Classes],
        epochs: int,
        seed: int,
        progress: Progress,
    ) -> None:
        people = number_people([entry.subject for entry in entries])
        self._inputs = {method: embeddings if method == "embedding" else levelled for method in METHODS}
        self._columns, self._epochs, self._seed, self._progress = columns, epochs, seed, progress
        self._folds = [folds_of_people(people[classes.rows], classes.labels, seed) for classes in columns]
        self._held_out = [
            {method: np.zeros((len(classes.rows), len(classes.names))) for method in METHODS} for classes in columns
        ]

    def cross_validate(self) -> list[dict[str, Confusion]]:
        """Return each column's confusions, by method, the majority class first."""
        places = range(len(self._columns))
        jobs = [_Job(place, method, fold) for place in places for method in METHODS for fold in range(FOLDS)]
        for job, trained in self._run("Training five folds", jobs):
            tested = self._folds[job.place] == job.fold
            logits = trained.logits(self._inputs[job.method], self._columns[job.place].rows[tested])
            self._held_out[job.place][job.method][tested] = logits
        return [self._confusions(place) for place in places]

    def estimators(self, method: Method) -> tuple[Estimator, ...]:
        """Train one method on everyone. `cross_validate` must have run."""
        jobs = [_Job(place, method, FOLDS) for place in range(len(self._columns))]
        return tuple(
            estimator_of(
                trained,
                self._columns[job.place],
                self._held_out[job.place][method],
                self._confusions(job.place)[method].kappa,
            )
            for job, trained in self._run("Training on everyone", jobs)
        )

    def _confusions(self, place: int) -> dict[str, Confusion]:
        classes, folds = self._columns[place], self._folds[place]
        estimates = {"majority": majority(classes, folds)}
        estimates.update({method: logits.argmax(axis=1) for method, logits in self._held_out[place].items()})
        return {name: Confusion.of(name, classes, estimated, folds) for name, estimated in estimates.items()}

    def _run(self, step: str, jobs: Sequence[_Job]) -> Iterator[tuple[_Job, Trained]]:
        done, total = 0, self._epochs * sum(job.method != "embedding" for job in jobs)
        lock, stopped = threading.Lock(), threading.Event()

        def tick() -> None:
            nonlocal done
            # Ctrl-C reaches only the main thread, and would otherwise wait for the trainings under way.
            if stopped.is_set():
                raise CancelledError
            with lock:
                done += 1
                self._progress(step, done, total)

        def train(job: _Job) -> Trained:
            used = np.flatnonzero(self._folds[job.place] != job.fold)
            seed = int(np.random.SeedSequence([self._seed, job.fold]).generate_state(1)[0])
            classes = self._columns[job.place]
            return fit(job.method, self._inputs[job.method], classes, used, epochs=self._epochs, seed=seed, tick=tick)

        pool = ThreadPoolExecutor(usable_cores())
        with one_thread_each(), threadpool_limits(1):
            try:
                yield from zip(jobs, pool.map(train, jobs), strict=True)
            finally:
                stopped.set()
                pool.shutdown(cancel_futures=True)
