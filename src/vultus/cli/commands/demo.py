from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vultus.cli import app as shared
from vultus.cli.app import app
from vultus.cli.present import progress_bars, say, show, show_json, show_table

if TYPE_CHECKING:
    from vultus.workflows.demo import Trial


@app.command()
def demo(
    report: Annotated[Path, typer.Option(metavar="FILE.html", help="Where the report goes.")] = Path(
        "vultus-demo.html"
    ),
    pack: shared.PackOption = None,
    json: shared.JsonOption = False,
) -> None:
    """Enrol and search the ORL faces, and write a report."""
    from vultus.workflows.demo import demo as run_demo

    with progress_bars() as progress:
        result = run_demo(report, pack=pack, progress=progress)
    if result.note:
        say(result.note + "\n")
    if json:
        show_json(result)
        return
    known = [trial for trial in result.trials if trial.truth]
    strangers = [trial for trial in result.trials if not trial.truth]
    show(f"Enrolled {result.subjects} people with the {result.pack} pack. Some of the {len(result.trials)} searches:\n")
    sample = known[:: len(known) // 6][:6] + strangers[:: len(strangers) // 4][:4]
    show_table(("Photo", "Really", "Answer", "Best score", "A stranger scores so high in"), map(_row, sample))
    found = sum(trial.result.match == trial.truth for trial in known)
    wrong = sum(trial.result.match not in (None, trial.truth) for trial in known)
    first = sum(trial.truth in [one.subject for one in trial.result.candidates[:1]] for trial in known)
    matched = sum(trial.result.match is not None for trial in strangers)
    show(f"Enrolled people, {len(known)} new photos: {first} ranked first, {found} matched, {wrong} mismatched.")
    show(f"Strangers, {len(strangers)} photos: {matched} matched to someone.")
    show(f"Report: {result.report}")
    show(f"Photos: {result.photos} (the ORL faces, AT&T Laboratories Cambridge)")


def _row(trial: "Trial") -> list[object]:
    from vultus.matching.strength import one_in

    result = trial.result
    row: list[object] = [result.probe[0], trial.truth or "a stranger"]
    if not result.candidates:
        return [*row, result.status]
    best = result.candidates[0]
    return [
        *row,
        result.match or "unknown",
        f"{best.score:.3f}",
        best.fpir and f"{one_in(best.fpir)} searches",
    ]
