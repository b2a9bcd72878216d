import math

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta
from sklearn.ensemble import AdaBoostClassifier

from vultus.errors import InputError
from vultus.matching.pair_classifier import load_classifier
from vultus.matching.pair_features import block_likeness
from vultus.matching.pair_models import PAIR_METHODS, PairModel
from vultus.tables.entry import Entry
from vultus.training.pair_models import false_match_table, fit_pair_model
from vultus.training.pair_sampling import balanced_pairs
from vultus.workflows.acquire import Reader
from vultus.workflows.train_pairs import train_pairs


@pytest.fixture(scope="module")
def manifest(tmp_path_factory, orl):
    # Made-up ages and groups.
    rows = [
        (str(photo), name, 10 + 4 * order, "ab"[number % 2])
        for number, name in enumerate(list(orl)[:15])
        for order, photo in enumerate(orl[name][:4])
    ]
    path = tmp_path_factory.mktemp("pairs") / "m.csv"
    pl.DataFrame(rows, ["path", "subject", "age", "group"], orient="row").write_csv(path)
    return path


@pytest.fixture(scope="module")
def trained(manifest, standard):
    return train_pairs(manifest, manifest.with_name("c.npz"), by="group", pack=standard)


@pytest.fixture(scope="module")
def strangers(orl, standard):
    """Two aligned photos of each of eight people that training never saw."""
    reader = Reader(standard, aligned=True)
    return [reader.read(Entry(name, path)).faces[0].aligned for name in list(orl)[15:23] for path in orl[name][:2]]


def test_the_tables_hold_balanced_pairs_of_unseen_people(trained):
    assert [table.by for table in trained.tables] == ["all pairs", "age gap", "child or adult", "group"]
    (everyone,) = trained.tables[0].levels
    assert everyone.mated == everyone.non_mated == 15 * 6
    assert all(everyone.eer[method] < 0.3 for method in PAIR_METHODS) and everyone.eer["standard cosine"] < 0.03
    assert {level.level: level.mated for level in trained.tables[1].levels} == {
        "0-2": 0,
        "3-5": 45,
        "6-10": 30,
        "11-20": 15,
    }


def test_a_saved_classifier_tells_strangers_apart_at_its_stated_rate(trained, standard, strangers):
    classifier = load_classifier(standard, trained.output)
    first, second = np.triu_indices(16, 1)
    scores = classifier.scorer(strangers, [{}] * 16)(first, second)
    mated, accepted = first // 2 == second // 2, scores >= classifier.threshold(0.1)
    assert accepted[mated].mean() >= 0.5 and accepted[~mated].mean() <= 0.15
    assert ((classifier.fmr(scores) <= 0.1) == accepted).all()
    assert classifier.scorer(strangers, [{}] * 16)(second, first) == pytest.approx(scores, abs=1e-4)


def test_there_is_no_decision_below_what_was_tested(trained):
    assert math.isnan(trained.classifier.threshold(1e-4))
    assert f"use --fmr {trained.least_fmr:g}" in trained.classifier.undecided(1e-4)
    assert math.isfinite(trained.classifier.threshold(trained.least_fmr))


def test_verify_and_compare_use_it(cli, trained, orl, tmp_path):
    one, other = orl["s05"][:2]
    assert cli("verify", one, other, "--classifier", trained.output).code == 4
    verified = cli("verify", one, other, "--classifier", trained.output, "--fmr", 0.1, "--json")
    assert verified.code == 0
    assert cli("compare", one, other, "--classifier", trained.output, "-o", tmp_path / "s.csv").code == 0
    row = pl.read_csv(tmp_path / "s.csv").row(by_predicate=pl.col("matcher") == verified.json["matcher"], named=True)
    assert (row["score"], row["match"]) == (pytest.approx(verified.json["score"], abs=1e-3), None)


def test_another_pack_or_a_damaged_file_is_refused(trained, classic, standard, tmp_path):
    with pytest.raises(InputError, match="another pack than classic"):
        load_classifier(classic, trained.output)
    for content in (b"", b"text", trained.output.read_bytes()[:-200], (standard.folder / "utility.npz").read_bytes()):
        (tmp_path / "bad.npz").write_bytes(content)
        with pytest.raises(InputError, match="not a whole file made by `vultus train pairs`"):
            load_classifier(standard, tmp_path / "bad.npz")


def test_cues_are_needed_to_score(cli, manifest, standard, strangers, tmp_path):
    options = ("--cue", "age", "--cue", "Group", "--per", "age", "--method", "nonlinear", "--train-on", "age<=18")
    ran = cli("train", "pairs", manifest, "-o", tmp_path / "c.npz", *options)
    assert ran.code == 0 and "nonlinear with age, group per age" in ran.out and "adult, child" in ran.err
    classifier = load_classifier(standard, tmp_path / "c.npz")
    with pytest.raises(InputError, match="trained with the column age"):
        classifier.scorer(strangers[:2], [{}, {}])
    labels = [{"age": "12", "group": "a"}, {"age": "14", "group": "A"}, {"age": "14"}, {"age": "9", "group": "a"}]
    scores = classifier.scorer([*strangers[:3], None], labels)(np.zeros(3, int), np.arange(1, 4))
    assert np.isnan(scores).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("rows", "options", "said"),
    [
        (36, (), "needs 10 people with two usable photos or more, and has 9"),
        (60, ("--cue", "sex"), "has no column sex; it has age, group"),
        (60, ("--train-on", "group=c"), "one of a, b"),
        (60, ("--method", "forest"), "adaboost, linear or nonlinear"),
    ],
)
def test_what_cannot_be_trained_is_refused(cli, manifest, tmp_path, rows, options, said):
    pl.read_csv(manifest).head(rows).write_csv(tmp_path / "m.csv")
    ran = cli("train", "pairs", tmp_path / "m.csv", "-o", tmp_path / "c.npz", *options)
    assert ran.code == 2 and said in ran.err


def test_boosting_is_as_good_as_scikit_learns_and_models_average():
    random = np.random.default_rng(0)
    features = random.uniform(-1, 1, (1200, 6)).astype(np.float32)
    mated = np.abs(features[:, 0]) + features[:, 1] / 2 + random.normal(0, 0.1, 1200) > 0.5
    theirs = AdaBoostClassifier(random_state=0).fit(features[:600], mated[:600]).score(features[600:], mated[600:])
    ours = fit_pair_model("adaboost", features[:600], mated[:600], 0).log_odds(features[600:]) > 0
    assert np.mean(ours == mated[600:]) >= theirs - 0.02
    for method in PAIR_METHODS:
        models = [fit_pair_model(method, features[part], mated[part], 0) for part in (np.s_[:200], np.s_[200:400])]
        each = [model.log_odds(features) for model in models]
        assert PairModel.mean_of(models).log_odds(features) == pytest.approx(np.mean(each, axis=0), abs=1e-4)


def test_stated_rates_bound_the_counted_ones():
    scores = np.random.default_rng(0).normal(size=20_000).round(2).astype(np.float32)
    levels, rates = false_match_table(scores)
    exceeding = (scores > levels[:, None]).sum(axis=1)
    assert (rates >= beta.ppf(0.95, exceeding + 1, len(scores) - exceeding)).all()
    assert rates[-1] == 1.5e-4


def test_both_ways_of_comparing_blocks_agree():
    centred = np.random.default_rng(0).normal(size=(40, 224, 59)).astype(np.float32)
    for first, second in (np.triu_indices(6, 1), (np.arange(20), np.arange(20, 40))):
        expected = (centred[first] * centred[second]).sum(axis=2)
        assert block_likeness(centred, first, second) == pytest.approx(expected, abs=1e-3)


def test_pairs_are_distinct_and_stay_within_their_rows():
    people, rows = np.repeat(np.arange(12), 5), np.arange(20, 60)
    pairs = balanced_pairs(people, rows, np.random.default_rng(0))
    assert (
        len({frozenset(pair) for pair in zip(pairs.first, pairs.second, strict=True)}) == 2 * pairs.mated.sum() == 160
    )
    assert min(pairs.first.min(), pairs.second.min()) >= 20
