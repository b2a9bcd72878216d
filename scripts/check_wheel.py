"""Build the wheel, install it without extras in a new environment outside the checkout, and run the main job."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.test_assets import CACHE, models_folder


def main() -> None:
    environment = os.environ | {"VULTUS_MODELS": str(models_folder()), "VULTUS_CACHE": str(CACHE / "vultus")}
    with tempfile.TemporaryDirectory() as folder:

        def run(*command: object) -> str:
            words = [str(word) for word in command]
            return subprocess.run(
                words, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE, text=True
            ).stdout

        run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, CACHE.parent)
        run(sys.executable, "-m", "venv", "env")
        programs, wheel = Path(folder, "env", "bin"), next(Path(folder).glob("*.whl"))
        run(
            programs / "pip",
            "install",
            "--quiet",
            "--no-compile",
            "--constraint",
            CACHE.parent / "constraints.txt",
            wheel,
        )
        trials = json.loads(run(programs / "vultus", "demo", "--pack", "standard", "--json"))["trials"]
        right = sum(trial["result"]["match"] == trial["truth"] for trial in trials)
        print(f"{wheel.name}: {right} of {len(trials)} searches right")
        if right < 0.95 * len(trials):
            sys.exit("the installed wheel does not do the main job")


if __name__ == "__main__":
    main()
