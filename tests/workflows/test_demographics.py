import importlib.util
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from PIL import Image

import vultus
from vultus.errors import InputError
from vultus.face.asymmetry import difference_half_face, levelled_face
from vultus.matching.attributes import load_attributes
from vultus.models.roles import ALIGNED_LANDMARKS
from vultus.training.attribute_networks import AttributeNetwork
from vultus.training.folds import folds_of_people
from vultus.workflows.train_attributes import train_attributes

# Made-up labels.
ROWS = [
    ("s05", "Male", "25", "2000-01-01"),
    ("s06", "male ", "8", ""),
    ("s10", "FEMALE", "70", ""),
    ("s11", "f", "", ""),
    ("s12", "", "", ""),
    ("s16", "female", "", ""),
]


@pytest.fixture(scope="module")
def gallery(tmp_path_factory, orl):
    table = pl.DataFrame(
        [(str(orl[row[0]][0]), *row) for row in ROWS], ["path", "subject", "sex", "age", "taken"], orient="row"
    )
    with vultus.Gallery(tmp_path_factory.mktemp("labels") / "g.vultus") as opened:
        opened.enroll(table)
        yield opened


@pytest.fixture(scope="module")
def manifest(tmp_path_factory, orl):
    """Made-up labels, with two people of a rare class."""
    folder, rows = tmp_path_factory.mktemp("attributes"), []
    for number, (name, photos) in enumerate(list(orl.items())[:14]):
        rows.append((str(photos[0]), name, "rare" if number > 11 else ("Male", "FEMALE")[number % 2], name))
    pl.DataFrame(rows, ["path", "subject", "sex", "badge"], orient="row").write_csv(folder / "m.csv")
    return folder / "m.csv"


@pytest.fixture(scope="module")
def trained(manifest, standard):
    return train_attributes(manifest, manifest.with_name("a.npz"), keep="half-face", epochs=2, pack=standard)


def names(result):
    return [candidate.subject for candidate in result.candidates]


def test_where_keeps_the_unknown_and_flags_an_excluded_match(gallery, orl):
    result = gallery.search(orl["s10"][3], where="sex=MALE")
    assert sorted(names(result)) == ["s05", "s06", "s12"]
    assert (result.match, result.excluded) == (None, 3)
    assert [candidate.subject for candidate in result.excluded_matches] == ["s10"]


def test_where_allows_for_ageing(gallery, orl):
    assert sorted(names(gallery.search(orl["s05"][3], where="age=20-30"))) == ["s06", "s11", "s12", "s16"]
    assert sorted(names(gallery.search(orl["s05"][3], where=["age>=45", "sex=m"]))) == ["s05", "s06", "s12"]


@pytest.mark.parametrize(
    ("option", "value", "said"),
    [
        ("--where", "gender=male", "has no column gender; it has age, sex, taken"),
        ("--where", "sex=mael", "one of female, male"),
        ("--rerank", "sex=mael:0.8", "one of female, male"),
        ("--rerank", "sex=male:80", "from 0 to 1"),
        ("--rerank", "missing.npz", "missing.npz: no such file"),
        ("--rerank-by", "features", "takes one file"),
    ],
)
def test_a_wrong_label_is_refused_in_one_line(cli, gallery, orl, option, value, said):
    ran = cli("search", gallery.store.location, orl["s05"][3], option, value)
    assert (ran.code, ran.err.count("\n")) == (2, 1)
    assert said in ran.err


@pytest.mark.parametrize("rule", ["soft", "labels"])
def test_reranking_changes_order_only_and_a_match_stays_first(gallery, orl, rule):
    plain = gallery.search(orl["s10"][3])
    result = gallery.search(orl["s10"][3], rerank="sex=male:1", rerank_by=rule)
    assert result.match == names(result)[0] == "s10"
    assert set(names(result)[-2:]) == {"s11", "s16"}
    back = [replace(one, rank=one.rank_by_score, rank_by_score=None) for one in result.candidates]
    assert sorted(back, key=lambda one: one.rank) == list(plain.candidates)
    assert gallery.search(orl["s26"][0], rerank="sex=male:1", rerank_by=rule).match is None


@pytest.mark.parametrize("rule", ["soft", "labels", "features"])
def test_estimates_are_marked(cli, gallery, orl, trained, rule):
    probe = orl["s26"][0]
    ran = cli("search", gallery.store.location, probe, "--rerank", trained.output, "--rerank-by", rule, "--json")
    (label,) = ran.json["reranked_by"]
    assert label["estimated"] and label["label"] in ("sex=male", "sex=female")
    assert sorted(one["rank_by_score"] for one in ran.json["candidates"]) == [1, 2, 3, 4, 5, 6]


def test_training_reports_every_method_and_names_what_it_left_out(trained):
    (sex,) = trained.columns
    assert (sex.classes, sex.photos) == (("female", "male"), 12)
    assert [one.method for one in sex.confusions] == ["majority", "half-face", "whole-face", "embedding"]
    assert all(np.sum(one.counts, axis=1).tolist() == [6, 6] for one in sex.confusions)
    assert "rare (2)" in trained.notes[0] and "badge" in trained.notes[1]


def test_training_repeats_from_a_seed(cli, manifest, trained, standard, tmp_path):
    ran = cli("train", "attributes", manifest, "-o", tmp_path / "b.npz", "--keep", "half-face", "--epochs", 2)
    assert ran.code == 0 and "Accuracy in five folds" in ran.out
    assert load_attributes(standard, tmp_path / "b.npz").estimators[0].graph == trained.attributes.estimators[0].graph


def test_a_linear_head_is_bound_to_its_pack(manifest, standard, classic, gallery, orl):
    attributes = train_attributes(manifest, columns="Sex", keep="embedding", epochs=1, pack=standard).attributes
    assert gallery.search(orl["s26"][0], rerank=attributes, rerank_by="features").reranked_by[0].estimated
    with pytest.raises(InputError, match="another pack than classic"):
        load_attributes(classic, attributes)


def test_unusable_columns_and_a_missing_extra_are_named(cli, manifest, tmp_path, monkeypatch):
    def said(*options):
        ran = cli("train", "attributes", manifest, "-o", tmp_path / "x.npz", *options)
        assert ran.code == 2 and not (tmp_path / "x.npz").exists()
        return ran.err

    assert "has no column race; it has sex, badge" in said("--column", "race")
    assert "s05 (1)" in said("--column", "badge")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert 'the "train" extra' in said()


@pytest.mark.parametrize("half", [True, False])
def test_a_network_learns_and_the_runtime_agrees_with_pytorch(half):
    from vultus.matching.attributes import Estimator, inputs_of, softmax

    random, labels = np.random.default_rng(0), np.arange(48) % 2
    faces = random.normal(0, 0.3, (48, 128, 128)).astype(np.float32)
    faces[labels == 1, 40:60, 20:40] += 1
    network = AttributeNetwork(2, half=half, seed=0)
    network.learn(faces, np.arange(32), labels[:32], 25, lambda: None)
    logits = network.logits(faces, np.arange(32, 48))
    assert np.mean(logits.argmax(axis=1) == labels[32:]) > 0.9
    estimator = Estimator("mark", ("no", "yes"), (0.5, 0.5), 10.0, 1.0, network.to_onnx())
    probabilities, features = estimator(inputs_of("half-face" if half else "whole-face", faces[32:], None))
    assert probabilities == pytest.approx(softmax(logits / 10), abs=1e-4)
    assert features.shape == (16, 1024)


def test_a_symmetric_face_leaves_no_difference_even_if_its_eyes_are_misplaced():
    half = np.array(Image.effect_mandelbrot((100, 200), (-2, -1.5, 1, 1.5), 30).convert("RGB"))
    pixels = np.hstack([half, half[:, ::-1]])
    landmarks = ALIGNED_LANDMARKS * 1.5
    landmarks[:2] = [(73.5 + 5, 80), (125.5 + 5, 80)]
    face = levelled_face(pixels, landmarks)
    assert face.shape == (128, 128) and face.std() > 0.1
    assert np.abs(difference_half_face(face)[:, :40]).max() < 1e-3


def test_folds_keep_people_whole_and_spread_each_class():
    people = np.repeat(np.arange(20), 3)
    folds = folds_of_people(people, people // 15, seed=1)
    assert (folds.reshape(20, 3) == folds[::3, None]).all()
    assert sorted(folds[45::3]) == [0, 1, 2, 3, 4]


def test_estimating_never_imports_pytorch(trained):
    code = (
        "import sys, numpy; from vultus.matching.attributes import *; from vultus.models.pack import load_pack;"
        "load_attributes(load_pack(), sys.argv[1]).estimators[0](numpy.zeros((1, 1, 128, 64)));"
        "assert not {'torch', 'onnx'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, trained.output], check=True)
