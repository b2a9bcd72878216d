import csv

import pytest

from vultus.quality.ofiq import ofiq_values, scalar

NOT_OFIQS = {"UnifiedQualityScore", "Sharpness", "CompressionArtifacts", "ExpressionNeutrality", "NoHeadCoverings"}


@pytest.mark.parametrize(
    ("name", "native", "expected"),
    [
        ("InterEyeDistance", 70, 50),
        ("InterEyeDistance", 1e9, 100),
        ("HeadSize", 0.45, 100),
        ("HeadPoseYaw", -60, 25),
        ("HeadPoseRoll", 120, 0),
        ("DynamicRange", 1, 13),
        ("UnderExposurePrevention", 1, 0),
        ("OverExposurePrevention", 0.09, 10),
        ("EyesOpen", None, -1),
        ("NoHeadCoverings", 0, -1),
    ],
)
def test_values_worked_by_hand(name, native, expected):
    assert scalar(name, native) == expected


def test_ofiqs_own_results_and_columns_are_reproduced(data):
    with (data / "ofiq" / "expected_results.csv").open() as file:
        rows = list(csv.DictReader(file, delimiter=";"))
    assert list(ofiq_values({})) == [column for column in rows[0] if column and column != "Filename"]
    for name in {column for column in ofiq_values({}) if "." not in column} - NOT_OFIQS:
        assert [scalar(name, float(row[name])) for row in rows] == [int(row[f"{name}.scalar"]) for row in rows]
