import cv2
import numpy as np
import pytest

from vultus.media.photo import encode_jpeg
from vultus.output import to_json


def failed(assessment):
    return {check.name for check in assessment.failed}


def outcome(assessment, name):
    return next(check.outcome for check in assessment.checks if check.name == name)


def covered(pixels, rows, columns, colour):
    pixels = pixels.copy()
    pixels[slice(*rows), slice(*columns)] = colour
    return pixels


def behind(pixels, background):
    head = cv2.ellipse(np.zeros(pixels.shape[:2], np.uint8), ((172, 170), (220, 300), 0), 1, cv2.FILLED)
    return np.where(head[..., None], pixels, background).astype(np.uint8)


def test_a_portrait_fails_only_for_what_is_wrong_with_it(assess, portrait):
    assessment = assess(portrait)
    assert failed(assessment) == {"resolution", "head_size", "mouth_closed", "no_smile"}
    assert assessment.utility > 60
    assert assessment.passed is False
    assert "Close your mouth." in assessment.advice


@pytest.mark.parametrize(
    ("check", "spoil"),
    [
        ("sharpness", lambda p: cv2.GaussianBlur(p, (0, 0), 2.5)),
        ("sharpness", lambda p: cv2.blur(p, (11, 1))),
        ("underexposure", lambda p: p // 3),
        ("overexposure", lambda p: cv2.convertScaleAbs(p, alpha=1.6)),
        ("overexposure", lambda p: 110 + p // 2),
        ("compression", lambda p: encode_jpeg(p, quality=8)),
        ("occlusion", lambda p: covered(p, (185, 270), (105, 235), (120, 170, 210))),
        ("occlusion", lambda p: covered(p, (80, 270), (90, 168), 0)),
        ("eyes_clear", lambda p: covered(p, (140, 172), (112, 228), p[140:172, 112:228] // 3)),
        ("natural_colour", lambda p: cv2.cvtColor(p, cv2.COLOR_RGB2GRAY)),
        ("natural_colour", lambda p: (p * (0.75, 1, 0.8)).astype(np.uint8)),
        ("even_light", lambda p: (p * np.interp(np.arange(345), (130, 210), (0.5, 1))[:, None]).astype(np.uint8)),
        ("pose_roll", lambda p: cv2.warpAffine(p, cv2.getRotationMatrix2D((170, 180), -15, 1), (345, 375))),
        ("head_position", lambda p: p[:, 80:]),
        ("single_face", lambda p: covered(p, (270, 375), (0, 95), cv2.resize(p[50:290, 70:280], (95, 105)))),
        ("background", lambda p: behind(p, (np.indices(p.shape)[:2] // 25).sum(axis=0) % 2 * 90 + 150)),
        ("background", lambda p: behind(p, 40)),
    ],
)
def test_a_fault_fails_the_check_that_names_it(assess, portrait, check, spoil):
    assessment = assess(spoil(portrait))
    assert check in failed(assessment)
    assert next(one.advice for one in assessment.failed if one.name == check) in assessment.advice


def test_compression_is_seen_in_the_pixels_after_a_crop(assess, portrait):
    decoded = cv2.imdecode(np.frombuffer(encode_jpeg(portrait, quality=8), np.uint8), cv2.IMREAD_COLOR_RGB)
    assert "compression" in failed(assess(decoded[3:, 5:]))
    assert "compression" not in failed(assess(encode_jpeg(portrait, quality=85)))


def test_dark_skin_with_bright_eyes_is_not_underexposure(assess, portrait):
    eyes = np.zeros(portrait.shape[:2], np.uint8)
    cv2.fillPoly(eyes, [np.int32(eye) for eye in assess(portrait).geometry.regions["eyes"]], 1)
    dark = assess(np.where(eyes[..., None], portrait, portrait * 0.38).astype(np.uint8))
    assert dark.measures["luminance_mean"] < 0.08
    assert outcome(dark, "underexposure") == "pass"


def test_dark_middle_tones_are_underexposure_though_highlights_remain(assess, portrait):
    dark = assess((230 * (portrait / 255) ** 6).astype(np.uint8))
    assert dark.measures["highlights"] > 120 and dark.measures["eye_whites"] < 90
    assert outcome(dark, "underexposure") == "fail"


def test_framing_is_in_the_photos_own_pixels(assess, portrait):
    small, large = assess(portrait), assess(encode_jpeg(cv2.resize(portrait, None, fx=6, fy=6), quality=95))
    assert large.measures["inter_eye_distance"] == pytest.approx(6 * small.measures["inter_eye_distance"], rel=0.03)
    assert large.measures["head_size"] == pytest.approx(small.measures["head_size"], rel=0.03)
    assert (large.geometry.width, large.geometry.height) == (6 * 345, 6 * 375)
    assert outcome(large, "resolution") == "pass"


def test_head_size_advice_says_which_way(assess, portrait):
    assert any("Move closer or crop" in sentence for sentence in assess(portrait).advice)
    assert outcome(assess(portrait[30:320]), "head_size") == "pass"
    assert any("Move back" in sentence for sentence in assess(portrait[50:285]).advice)


def test_what_cannot_be_seen_is_not_checked(assess, portrait):
    masked = assess(covered(portrait, (185, 270), (105, 235), 255))
    assert outcome(masked, "mouth_closed") == "not_checked"
    assert masked.measures["mouth_opening"] is None
    assert outcome(assess(portrait[105:270, 110:232]), "background") == "not_checked"
    assert outcome(assess(portrait), "head_covering") == "not_checked"


def test_any_crop_that_shows_a_face_can_be_assessed(assess, portrait):
    random = np.random.default_rng(0)
    seen = 0
    for _ in range(12):
        top, left, bottom, right = random.integers((0, 0, 215, 200), (150, 140, 375, 345))
        scale = random.choice([0.12, 0.3, 1.0])
        assessment = assess(cv2.resize(portrait[top:bottom, left:right], None, fx=scale, fy=scale))
        assert assessment.passed is False
        assert "NaN" not in to_json(assessment)
        seen += assessment.status == "ok"
    assert seen >= 6
