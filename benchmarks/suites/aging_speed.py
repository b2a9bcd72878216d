"""Model BT's bootstrap at the dissertation's size, against lme4 (needs Rscript) and statsmodels."""

import shutil

import vultus
from benchmarks import simulated_histories as paper

SAMPLES = 1000

# lme4 at its fastest: each sample starts from the whole fit's optimum and skips the derivative checks.
# Only the fits are timed, not the drawing of samples.
_LME4 = """
suppressMessages(library(lme4))
scores <- read.csv(commandArgs(TRUE)[1])
rows <- split(seq_len(nrow(scores)), scores$subject)
fit <- function(data, start = NULL) lmer(score ~ elapsed + (elapsed | subject), data, REML = FALSE,
  start = start, control = lmerControl(calc.derivs = FALSE))
start <- getME(fit(scores), "theta")
set.seed(0)
cat(median(replicate(5, {
  drawn <- sample(rows, replace = TRUE)
  data <- scores[unlist(drawn), ]
  data$subject <- factor(rep(seq_along(drawn), lengths(drawn)))
  system.time(fit(data, start))[["elapsed"]]
})))
"""
_STATSMODELS = """
import sys, time
import pandas, statsmodels.formula.api as smf
scores = pandas.read_csv(sys.argv[1])
start = time.perf_counter()
smf.mixedlm("score ~ elapsed", scores, groups="subject", re_formula="~elapsed").fit(reml=False)
print(time.perf_counter() - start)
"""


def run(bench):
    subjects = paper.SUBJECTS // (10 if bench.quick else 1)
    files = {name: bench.scratch / f"{name}.csv" for name in ("tenth", "paper", "tenfold", "covariates")}
    for name, size in (("tenth", subjects // 10), ("paper", subjects), ("tenfold", subjects * 10)):
        paper.simulate(size).write_csv(files[name])
    paper.simulate(subjects, covariates=True).write_csv(files["covariates"])

    options = ("--threshold", paper.THRESHOLDS[1e-4], "--json")
    command = sorted(
        (bench.vultus("aging", files["paper"], "--model", "BT", *options) for _ in range(3)),
        key=lambda run: run.seconds,
    )[1]
    api = bench.seconds(lambda: vultus.aging(files["paper"], models="BT", threshold=paper.THRESHOLDS[1e-4]), repeats=3)
    python = bench.peer_python("statsmodels", "statsmodels")
    peers = {
        "statsmodels (a tenth of the data, × 10)": 10
        * float(bench.process(python, "-c", _STATSMODELS, files["tenth"]).output)
    }
    if shutil.which("Rscript"):
        script = bench.scratch / "lme4.R"
        script.write_text(_LME4)
        peers["lme4"] = float(bench.process("Rscript", script, files["paper"]).output)
    fastest = SAMPLES * min(peers.values())
    bench.table(
        f"Model BT, {subjects:,} people, {SAMPLES:,} bootstrap samples",
        ["Tool", "Seconds", "Against the fastest peer"],
        [
            *([f"{name}: {each:.2f} s a fit", f"{SAMPLES * each:,.0f}", ""] for name, each in peers.items()),
            [
                "`vultus aging`, the whole process",
                f"{command.seconds:.2f}",
                f"{fastest / command.seconds:,.0f}×",
            ],
            ["`vultus.aging`, reading the file", f"{api:.2f}", f"{fastest / api:,.0f}×"],
        ],
    )
    runs = {
        "Model BT": command,
        "Model BT, ten times the data": bench.vultus("aging", files["tenfold"], "--model", "BT", *options),
        "Eight models, twelve kinds of people, and the report": bench.vultus(
            "aging", files["covariates"], *options, "--report", bench.scratch / "aging.html"
        ),
    }
    bench.table(
        "`vultus aging`, start-up included",
        ["Job", "Seconds", "Peak MB"],
        [[job, f"{each.seconds:.2f}", f"{each.peak_mb:.0f}"] for job, each in runs.items()],
    )
