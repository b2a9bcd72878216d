"""schemathesis makes requests from the OpenAPI description, to a server that this suite starts on loopback."""

import re
import subprocess
from collections import Counter
from contextlib import closing

import vultus
from benchmarks.bench import Bench
from benchmarks.serving import serving
from vultus.tables.entry import Entry
from vultus.workflows import studies
from vultus.workflows.examining import examine, save_to_case
from vultus.workflows.sources import read_source

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth"


def run(bench: Bench) -> None:
    schemathesis = bench.peer_python("schemathesis", "schemathesis").with_name("schemathesis")
    location = bench.scratch / "served.vultus"
    entries = [entry for entry in read_source(bench.data / "london" / "manifest.csv") if entry.subject < "006"]
    with vultus.Gallery(location) as gallery:
        gallery.enroll(entries[1:])
        bound = gallery.session.bound()
        save_to_case(bound, examine(bound, [Entry("probe", entries[0].media)], [None]), "A")
        for kind in ("quality", "pairs"):
            studies.create_study(gallery.store, kind, kind)
    with serving(location) as served:
        options = {
            "--header": f"Authorization: Bearer {served.token}",
            "--checks": CHECKS,
            "--max-examples": 5 if bench.quick else 50,
            "--phases": "coverage,fuzzing",
            "--seed": 0,
        }
        command = [schemathesis, "run", f"{served.url}/api/openapi.json", *(f"{k}={v}" for k, v in options.items())]
        # Revoking goes last, since schemathesis learns its own token's name and tries that too.
        runs = [
            subprocess.run(
                [*command, f"--{side}-path=/api/tokens/revoke"], cwd=bench.scratch, capture_output=True, text=True
            )
            for side in ("exclude", "include")
        ]
        reader = bench.vultus("token", "add", location, "reader of the metrics").output.strip()
        with closing(served.connect()) as connection:
            connection.request("GET", "/api/metrics", headers={"Authorization": f"Bearer {reader}"})
            metrics = connection.getresponse().read().decode()
    statuses: Counter[str] = Counter()
    for first_digit, count in re.findall(r'vultus_requests_total\{.*status="(\d)\d\d"\} (\S+)', metrics):
        statuses[first_digit] += round(float(count))
    version = subprocess.run([schemathesis, "--version"], capture_output=True, text=True).stdout.split()[-1]
    failed = [done.stdout[-12_000:] + done.stderr[-2000:] for done in runs if done.returncode]
    row = [f"{statuses.total():,}", *(f"{statuses[digit]:,}" for digit in "245"), "yes" if failed else "none"]
    bench.table(f"schemathesis {version}", ["Requests", "2xx", "4xx", "5xx", "Failed checks"], [row])
    if failed or not statuses["2"]:
        raise RuntimeError("".join(failed) or "no request was answered")
