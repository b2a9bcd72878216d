"""The sizes and numbers past which the server refuses."""

from dataclasses import dataclass, field

from vultus.cores import usable_cores

MEGABYTE = 1_000_000
# A request with more bytes or files than these, or with anything but photos, is a long job.
QUICK_BYTES = 32 * MEGABYTE
QUICK_FILES = 8
MAX_FILES = 100
# For requests that carry no file.
MAX_FORM_BYTES = MEGABYTE
MAX_PAGE = 1_000
MAX_ID = 2**63 - 1


@dataclass(frozen=True, slots=True)
class Limits:
    """`requests` and `long_jobs` count those that run and those that wait."""

    upload_bytes: int = 500 * MEGABYTE
    requests: int = 128
    requests_a_token: int = 64
    long_jobs: int = 8
    long_threads: int = 2
    # More than the cores, since each request also waits for its audit record to reach the disk.
    photo_threads: int = field(default_factory=lambda: usable_cores() + 1)
