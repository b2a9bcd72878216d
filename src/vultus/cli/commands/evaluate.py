"""vultus evaluate and vultus fuse: the commands that read scores tables."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from vultus.cli.app import JsonOption, ReportOption, SeedOption, app
from vultus.cli.present import progress_bars, say, show, show_json
from vultus.cli.reporting import show_text_table
from vultus.output import check_output

if TYPE_CHECKING:
    from vultus.workflows.evaluate import Evaluation

ScoresArgument = Annotated[
    list[Path], typer.Argument(metavar="SCORES...", help="Scores tables, or bob, pyeer or matrix files.")
]
DistancesOption = Annotated[bool, typer.Option("--distances", help="In every table, a lower score is more alike.")]
DistancesInOption = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="The same for this one of the SCORES. Repeatable.")
]


@app.command()
def evaluate(
    scores: ScoresArgument,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN",
            help="Give errors for each level, such as sex, elapsed or age:0,18,65. Repeatable.",
        ),
    ] = None,
    fmr: Annotated[
        list[float] | None,
        typer.Option(help="Also give FNMR at this FMR; the first sets the threshold for --by. Repeatable."),
    ] = None,
    threshold: Annotated[float | None, typer.Option(help="Give the errors at this score, and use it for --by.")] = None,
    quality: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A further measure of quality; COLUMN:low if low is good. Repeatable."),
    ] = None,
    distances: DistancesOption = False,
    distances_in: DistancesInOption = None,
    cmc: Annotated[bool, typer.Option("--cmc", help="Refuse a table that gives no CMC, and say why.")] = False,
    leave_one_out: Annotated[
        bool,
        typer.Option("--leave-one-out", help="For all pairs of one source: each photo searches the others."),
    ] = False,
    impostors: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="pyeer's impostor scores; SCORES holds the genuine ones."),
    ] = None,
    histogram: Annotated[bool, typer.Option("--histogram", help="The --impostors file is a histogram.")] = False,
    true_pairs: Annotated[Path | None, typer.Option(metavar="FILE", help="pyeer's list of the mated pairs.")] = None,
    report: ReportOption = None,
    photos: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FOLDER",
            help="Where the report finds the photos. Give it twice for references, then probes.",
        ),
    ] = None,
    faces: Annotated[bool, typer.Option(help="Show photos in the report.")] = True,
    bootstrap: Annotated[int, typer.Option(metavar="N", help="Samples behind each interval; 0 for none.")] = 1000,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Measure any matcher's error rates from its scores."""
    from vultus.workflows.evaluate import evaluate

    check_output(report, [*scores, impostors, true_pairs])
    with progress_bars() as progress:
        evaluation = evaluate(
            scores,
            by=by or (),
            fmr=fmr or (),
            threshold=threshold,
            quality=quality or (),
            distances=_distances(scores, distances, distances_in),
            cmc=cmc,
            leave_one_out=leave_one_out,
            impostors=impostors,
            histogram=histogram,
            true_pairs=true_pairs,
            photos=photos or (),
            bootstrap=bootstrap,
            seed=seed,
            progress=progress,
        )
    if report:
        evaluation.save(report, faces=faces)
        say(f"Wrote {report}")
    if as_json:
        show_json(evaluation if len(evaluation.matchers) > 1 else evaluation.only)
    else:
        _show_evaluation(evaluation)


@app.command()
def fuse(
    scores: ScoresArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The fused table: .csv or .parquet.")],
    rule: Annotated[
        Literal["sum", "max", "weighted", "highest-rank", "borda"],
        typer.Option(help="weighted uses each table's quality columns, and --weight."),
    ] = "sum",
    normalise: Annotated[
        Literal["z-norm", "min-max", "tanh", "none"],
        typer.Option(help="How scores are put on one scale first."),
    ] = "z-norm",
    weight: Annotated[
        list[float] | None, typer.Option(help="For --rule weighted: one for each matcher, in order.")
    ] = None,
    distances: DistancesOption = False,
    distances_in: DistancesInOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fuse several matchers' scores of the same pairs into one table."""
    from vultus.workflows.fuse import fuse

    check_output(output, scores)
    fusion = fuse(
        scores,
        output=output,
        rule=rule,
        normalise=normalise,
        weights=weight,
        distances=_distances(scores, distances, distances_in),
    )
    if as_json:
        show_json(fusion)
        return
    show(f"Wrote {fusion.pairs:,} pairs to {output}: {fusion.matcher}")
    if fusion.incomplete:
        show(f"{fusion.incomplete:,} of them lack a score from some matcher, and rest on the others.")


def _distances(scores: list[Path], everywhere: bool, chosen: list[Path] | None) -> list[bool]:
    for path in chosen or ():
        if path not in scores:
            raise typer.BadParameter(f"--distances-in {path} is not one of the SCORES")
    return [everywhere or path in (chosen or ()) for path in scores]


def _show_evaluation(evaluation: "Evaluation") -> None:
    from vultus.reports.evaluation_text import all_tables, comparison_table, findings

    for result in evaluation.matchers:
        show(result.matcher)
        for finding in findings(result):
            show(f"- {finding}")
        show()
        for table in all_tables(result):
            show_text_table(table)
        if result.no_cmc:
            show(f"No CMC: {result.no_cmc}.\n")
    if len(evaluation.matchers) > 1:
        show_text_table(comparison_table(evaluation.matchers))
