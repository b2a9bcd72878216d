"""Run benchmark suites and print their figures as Markdown tables."""

import argparse
import importlib
import os
import pkgutil
import tempfile
from pathlib import Path

from benchmarks import suites


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="+", choices=names, metavar="SUITE", help=", ".join(names))
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets: lfw/, fgnet/, ...")
    parser.add_argument("--quick", action="store_true", help="small sizes, to check that a suite runs")
    options = parser.parse_args()
    # These pin NumPy to slow kernels, and must go before it loads.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)

    from benchmarks.bench import Bench
    from scripts.test_assets import models_folder

    os.environ["VULTUS_MODELS"] = str(models_folder())
    for name in options.suites:
        with tempfile.TemporaryDirectory(prefix="vultus-bench-") as scratch:
            bench = Bench(options.data.resolve(), Path(scratch), options.quick)
            importlib.import_module(f"{suites.__name__}.{name}").run(bench)


if __name__ == "__main__":
    main()
