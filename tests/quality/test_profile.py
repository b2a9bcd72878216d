import pytest

from vultus.errors import InputError
from vultus.quality.assessment import verdict
from vultus.quality.profile import BUILT_IN, load_profile

RULES = """
[checks.level]
limits = { pitch = { min = -5, max = 5 }, roll = { max = 3 } }
advice = { low = "Up.", high = "Down." }
[checks.hat]
title = "No hat"
"""


def written(tmp_path, text):
    (tmp_path / "mine.toml").write_text(text, encoding="utf-8-sig")
    return tmp_path / "mine.toml"


@pytest.mark.parametrize(
    ("pitch", "roll", "outcome", "measure", "advice", "passed"),
    [
        (5, 3, "pass", "pitch", "", True),
        (-6, 0, "fail", "pitch", "Up.", False),
        (0, 4, "fail", "roll", "Down.", False),
        (None, 4, "fail", "roll", "Down.", False),
        (0, None, "not_checked", "roll", "", None),
    ],
)
def test_outcomes(tmp_path, pitch, roll, outcome, measure, advice, passed):
    rules = load_profile(written(tmp_path, RULES)).rules
    level, hat = checks = tuple(rule.apply({"pitch": pitch, "roll": roll}) for rule in rules)
    assert (level.outcome, level.measure, level.advice) == (outcome, measure, advice)
    assert hat.outcome == "not_checked"
    assert verdict(checks) is passed


def test_a_copy_of_the_passport_profile_is_the_same_and_gives_every_source(tmp_path):
    passport = load_profile("Passport")
    assert load_profile(written(tmp_path, BUILT_IN["passport"].read_text(encoding="utf-8"))) == passport
    assert all(rule.source for rule in passport.rules)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[checks.a]\nlimits = { yow = { max = 1 } }", "no such measure"),
        ("[checks.a]\nlimits = { yaw = { maximum = 1 } }", "unknown key maximum"),
        ("[checks.a]\nlimit = { yaw = { max = 1 } }", "unknown key limit"),
        ("[checks.a]\nlimits = { yaw = { max = '1' } }", "max cannot be '1'"),
        ("[checks.a]\nlimits = { yaw = { min = 2, max = 1 } }", "cannot be the larger"),
        ("[checks.a]\nlimits = { yaw = { max = nan } }", "needs a min or a max"),
        ("[checks.a]\nlimits = { yaw = 5 }", "must be a table"),
        ("[checks.a]\ntitle = 'x'", "table with limits"),
        ("occlusion_model = 'gone.onnx'\n" + RULES, "not a file"),
        ("[checks", "mine.toml: Expected"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load_profile(written(tmp_path, text))
