import io
import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vultus
from vultus.matching.calibration import FILE_NAME, Calibration, load_calibration


@pytest.fixture(scope="module")
def shipped(standard):
    return load_calibration(standard)


@pytest.fixture(scope="module")
def embeddings():
    return np.random.default_rng(0).normal(size=(1100, 128)).astype(np.float32)


@pytest.mark.parametrize("name", ["standard", "classic"])
def test_each_built_in_pack_ships_a_small_calibration_of_its_own(name):
    pack = vultus.load_pack(name)
    assert load_calibration(pack).calibrated
    assert (pack.folder / FILE_NAME).stat().st_size < 2**20


def test_a_template_depends_on_neither_its_batch_nor_its_length(shipped, embeddings):
    sketch = np.arange(len(embeddings)) % 2 == 1
    batch = shipped.templates(embeddings, sketch=sketch)
    alone = shipped.templates(embeddings[1025:1026].astype(float) * 7, sketch=True)
    assert batch.vectors.dtype == batch.terms.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(batch.vectors, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(batch.vectors[1025], alone.vectors[0], atol=1e-5)
    np.testing.assert_allclose(batch.terms[1025], alone.terms[0], atol=1e-5)
    assert not np.allclose(shipped.templates(embeddings[1025:1026]).vectors, alone.vectors, atol=1e-3)
    assert shipped.templates(embeddings[:0]).vectors.shape == (0, 128)


def test_a_larger_pool_must_clear_a_higher_bar(shipped, embeddings):
    terms = shipped.templates(embeddings[[0, 0, 0]], pooled=np.array([1, 2, 20])).terms
    assert terms[0] == pytest.approx(shipped.templates(embeddings[:1]).terms[0], abs=1e-5)
    assert terms[0] < terms[1] < terms[2]


@given(exponent=st.floats(-20, -0.1))
def test_threshold_and_rate_are_inverses(shipped, exponent):
    assert math.log10(shipped.fmr(shipped.threshold(10**exponent))) == pytest.approx(exponent, abs=1e-6)


def test_rates_fall_and_ratios_rise_within_their_caps(shipped):
    scores = np.linspace(-3, 3, 2000)
    rates, ratios = shipped.fmr(scores), shipped.log10_lr(scores)
    assert (np.diff(rates) <= 0).all() and rates[0] <= 1 and rates[-1] > 0
    assert (np.diff(ratios) >= -1e-12).all() and ratios[0] < -1 < 3 < ratios[-1]
    assert (ratios <= -np.log10(rates) + 1e-9).all()
    assert not shipped.extrapolated(1.001 * 10 ** -ratios[-1])
    assert shipped.extrapolated(1e-8) and not shipped.extrapolated(1e-4)
    assert shipped.threshold(1e-300) == math.inf
    assert np.isnan(shipped.fmr(np.nan))


def test_cosine_gives_scores_and_no_rates(embeddings):
    cosine = Calibration.from_bytes(Calibration.cosine("pack").to_bytes())
    one, other = embeddings[:2]
    score = cosine.templates(embeddings[:1]).paired_with(cosine.templates(embeddings[1:2]))
    assert score[0] == pytest.approx(one @ other / np.linalg.norm(one) / np.linalg.norm(other), abs=1e-6)
    assert np.isnan([cosine.fmr(score)[0], cosine.log10_lr(score)[0], cosine.threshold(1e-4)]).all()


def test_bytes_come_back_unchanged(shipped):
    again = Calibration.from_bytes(shipped.to_bytes())
    assert (again.digest, again.reference_population) == (shipped.digest, shipped.reference_population)
    assert again.to_bytes() == shipped.to_bytes()


def edited(content, **changes):
    rewritten = io.BytesIO()
    np.savez(rewritten, **dict(np.load(io.BytesIO(content))) | changes)
    return rewritten.getvalue()


@pytest.mark.parametrize(
    "spoil, cause",
    [
        (lambda content: b"", "not a file made by"),
        (lambda content: content[:-100], "damaged"),
        (lambda content: content[:5000] + bytes(40) + content[5040:], "damaged"),
        (lambda content: edited(content, labels=np.array([object()])), "not a file made by"),
        (lambda content: edited(content, mean=np.zeros(3)), "changed since"),
        (lambda content: edited(content, calibration_format=2), "newer vultus"),
        (lambda content: Calibration.cosine("other").to_bytes(), "another pack"),
    ],
)
def test_an_unusable_file_is_refused_by_name(shipped, standard, tmp_path, spoil, cause):
    (tmp_path / "own.npz").write_bytes(spoil(shipped.to_bytes()))
    with pytest.raises(vultus.InputError, match=f"own.npz: .*{cause}"):
        load_calibration(standard, tmp_path / "own.npz")


def test_a_missing_file_is_never_replaced_by_the_default(standard, tmp_path):
    with pytest.raises(vultus.InputError, match=r"gone\.npz: cannot be read"):
        load_calibration(standard, tmp_path / "gone.npz")


def test_scoring_loads_no_fitting_library():
    program = (
        "import sys, vultus.matching.calibration; sys.exit(bool({'scipy', 'sklearn', 'polars'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
