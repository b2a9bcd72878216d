"""Embeddings made ready to score: an inner product less the mean of one term a face."""

from dataclasses import dataclass

from vultus.arrays import Flags, Floats, Integers


@dataclass(frozen=True, slots=True, eq=False)
class Templates:
    """`vectors` (n, d) have unit length; `terms` (n,) say how high each face's impostors reach. Float32."""

    vectors: Floats
    terms: Floats

    def __len__(self) -> int:
        return len(self.terms)

    def __getitem__(self, rows: slice | Integers | Flags | list[int]) -> "Templates":
        return Templates(self.vectors[rows], self.terms[rows])

    def against(self, others: "Templates") -> Floats:
        """Return the (n, m) scores of every template here against every one of `others`."""
        scores: Floats = self.vectors @ others.vectors.T
        scores -= self.terms[:, None] / 2
        scores -= others.terms / 2
        return scores

    def paired_with(self, others: "Templates") -> Floats:
        """Return the (n,) scores of each template against the one in the same row of `others`."""
        scores: Floats = (self.vectors * others.vectors).sum(axis=1) - (self.terms + others.terms) / 2
        return scores
