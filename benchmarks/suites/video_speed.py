"""How fast `vultus faces` gets through 720p video, beside a plain OpenCV loop."""

import json
import sys
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.clips import loop_clip, signers_720p
from scripts.plain_onnx import write_plain_copy
from vultus.media.video import Clip
from vultus.models.files import SFACE, YUNET


def run(bench: Bench) -> None:
    source = signers_720p(bench.data, bench.scratch)
    models = [write_plain_copy(model.fetch(), bench.scratch / f"{n}.onnx") for n, model in enumerate((YUNET, SFACE))]
    bench.vultus("faces", bench.data / "video" / "no.mkv")
    rows = []
    for wanted in (14,) if bench.quick else (14, 140):
        clip = loop_clip(source, bench.scratch / "looped.mp4", wanted)
        seconds = Clip(clip, clip.name).checked_duration()
        ours = bench.vultus("faces", clip, "--json")
        peer = bench.process(sys.executable, Path(__file__).parents[1] / "opencv_video.py", *models, clip)
        speeds = (f"{ours.seconds:.1f} s", f"{seconds / ours.seconds:.1f}×", f"{ours.peak_mb:.0f} MB")
        people = len(json.loads(ours.output)["people"])
        rows.append(
            (f"{seconds:.0f} s", people, *speeds, f"{peer.seconds:.1f} s", f"{peer.seconds / ours.seconds:.1f}×")
        )
    bench.table("720p video", ["Clip", "People", "vultus", "Real time", "Peak", "OpenCV loop", "Ratio"], rows)
