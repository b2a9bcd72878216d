"""What a gallery remembers of its pack."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class PackIdentity:
    """`location` is a built-in name or an absolute folder. Embeddings compare only under one `fingerprint`."""

    name: str
    location: str
    fingerprint: str
    dimension: int
