import itertools

import polars as pl
import pytest

import vultus
from vultus.workflows import comparison


@pytest.fixture
def manifest(orl, tmp_path):
    rows = [(orl["s05"][0], "001", 30), (orl["s05"][1], "001", 20), (orl["s06"][0], "1", 45), ("gone.jpg", "1", 50)]
    path = tmp_path / "m.csv"
    path.write_text("path,subject,age,yaw,note\n" + "".join(f"{p},{s},{a},5,=1+1\n" for p, s, a in rows))
    return path


def test_the_table_of_one_source(cli, manifest, tmp_path):
    ran = cli("compare", manifest, "-o", tmp_path / "s.csv")
    table = pl.read_csv(tmp_path / "s.csv", infer_schema=False)
    assert ran.code == 3 and "gone.jpg" in ran.err
    assert table.columns[:8] == [
        "reference",
        "probe",
        "reference_subject",
        "probe_subject",
        "mated",
        "score",
        "match",
        "matcher",
    ]
    assert table["mated"].to_list() == ["true", "false", "false", "false", "false", "true"]
    assert table["match"].to_list() == ["true", "false", None, "false", None, None]
    assert table["score"].null_count() == 3
    first = table.row(0, named=True)
    assert (first["reference_subject"], first["reference_age"], first["elapsed"]) == ("001", "20", "10.0")
    assert (first["probe_stated_yaw"], first["probe_note"]) == ("5", "'=1+1")


@pytest.mark.parametrize("block", [1, 7, 1000])
def test_blocks_hold_every_pair_once(orl, standard, monkeypatch, block):
    monkeypatch.setattr(comparison, "_BLOCK_ROWS", block)
    photos = [str(photo) for photo in orl["s05"][:3] + orl["s06"][:3]]
    within = vultus.compare(photos, pack=standard).scores.collect()
    across = vultus.compare(photos[:2], photos, pack=standard).scores.collect()
    assert within.select("reference", "probe").rows() == list(itertools.combinations(photos, 2))
    assert across.select("reference", "probe").rows() == list(itertools.product(photos[:2], photos))
    assert across["score"][1:6].to_list() == pytest.approx(within["score"][:5].to_list(), abs=1e-5)
    assert within["mated"].null_count() == 15


def test_lfw_pairs_with_folds(orl, tmp_path):
    for name, subject in (("A_B", "s05"), ("C", "s06"), ("Unused", "s10")):
        (tmp_path / name).mkdir()
        for number in (1, 2):
            (tmp_path / name / f"{name}_000{number}.jpg").write_bytes(orl[subject][number].read_bytes())
    (tmp_path / "pairs.txt").write_text("2\t1\nA_B\t1\t2\nA_B\t1\tC\t2\nC\t1\t2\nC\t1\tA_B\t2\n")
    compared = vultus.compare(tmp_path, pairs=tmp_path / "pairs.txt")
    rows = compared.scores.select("fold", "mated", "match").collect().rows()
    assert rows == [("1", True, True), ("1", False, False), ("2", True, True), ("2", False, False)]
    assert len(compared.entries) == 4


def test_packs_side_by_side(cli, manifest, tmp_path):
    cli("compare", manifest, "--pack", "standard", "--pack", "classic", "-o", tmp_path / "s.parquet")
    names = pl.read_parquet(tmp_path / "s.parquet")["matcher"].cast(pl.String).str.split("/").list.first()
    assert names.to_list() == ["standard"] * 6 + ["classic"] * 6


def test_the_manifest_is_never_overwritten(cli, manifest):
    before = manifest.read_bytes()
    assert cli("compare", manifest, "-o", manifest).code == 2
    assert manifest.read_bytes() == before


def test_baselines_are_fitted_on_the_references_and_do_not_decide(orl, standard):
    def entries(photos):
        return [vultus.Entry(str(photo), photo, name) for name in list(orl)[:8] for photo in orl[name][photos]]

    table = vultus.compare(entries(slice(3)), entries(slice(3, 4)), pack=standard, baseline=["pca", "lda"]).scores
    for name in ("pca", "lda"):
        rows = table.filter(pl.col("matcher").cast(pl.String).str.contains(name)).collect()
        assert rows.height == 24 * 8 == rows["match"].null_count()
        assert rows.sort("score").group_by("probe").last()["mated"].sum() >= 6
