"""The everyday commands from a new process and through the API, on small and large inputs."""

import statistics

from PIL import Image

import vultus


def run(bench):
    london, scratch = bench.data / "london", bench.scratch
    fronts = sorted((london / "neutral_front").iterdir())
    small = [fronts[0], sorted((london / "smiling_front").iterdir())[0]]
    phone = [scratch / f"phone-{number}.jpg" for number in range(2)]
    for photo, target in zip(small, phone, strict=True):
        Image.open(photo).resize((4000, 4000)).crop((500, 0, 3500, 4000)).save(target, quality=92)
    group = Image.new("RGB", (4000, 3000))
    for number, photo in enumerate(fronts[:48]):
        group.paste(Image.open(photo), (number % 8 * 500, number // 8 * 500))
    group.save(scratch / "group.jpg", quality=92)
    path = scratch / "london.vultus"
    with vultus.Gallery(path) as gallery:
        gallery.enroll(london / "manifest.csv")
        pack = gallery.pack
        jobs = {
            "`--help`": (["--help"], None),
            "`verify`, two 450 px photos": (["verify", *small], lambda: vultus.verify(*small, pack=pack)),
            "`verify`, two 12-megapixel photos": (["verify", *phone], lambda: vultus.verify(*phone, pack=pack)),
            "`search`, one photo, 1,020 faces": (["search", path, small[1]], lambda: gallery.search(small[1])),
            "`search --all-faces`, 48 people in 12 megapixels": (
                ["search", path, scratch / "group.jpg", "--all-faces"],
                lambda: list(gallery.search_each(scratch / "group.jpg", all_faces=True)),
            ),
            "`gallery list`": (["gallery", "list", path], gallery.subjects),
        }
        rows = []
        for name, (arguments, call) in jobs.items():
            runs = [bench.vultus(*arguments) for _ in range(5)]
            api = f"{bench.seconds(call) * 1000:.0f} ms" if call else ""
            rows.append(
                (name, f"{statistics.median(run.seconds for run in runs):.2f} s", f"{runs[-1].peak_mb:.0f}", api)
            )
    bench.table("Commands", ("Job", "New process", "Peak MB", "API, once loaded"), rows)

    photos = [photo for name in ("lfw", "utkface") for photo in sorted((bench.data / name).rglob("*.jpg"))]
    rows = []
    for count, form in ((1_000, "csv"), (300 if bench.quick else 10_000, "parquet")):
        manifest = scratch / "photos.csv"
        manifest.write_text("path,subject\n" + "".join(f"{photo},{photo.stem[:-2]}\n" for photo in photos[:count]))
        done = bench.vultus("compare", manifest, "--face", "center", "-o", scratch / f"s.{form}", exit_codes=(0, 3))
        size = (scratch / f"s.{form}").stat().st_size / 1e6
        rows.append(
            (
                count,
                f"{count * (count - 1) // 2:,}",
                f"{form}, {size:.0f} MB",
                f"{done.seconds:.1f} s",
                f"{done.peak_mb:.0f}",
            )
        )
    bench.table("compare, all pairs", ("Photos", "Rows", "Table", "Time", "Peak MB"), rows)
