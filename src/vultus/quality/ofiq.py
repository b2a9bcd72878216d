"""The columns and 0-100 mappings of OFIQ, the reference implementation of ISO/IEC 29794-5."""

import math
from collections.abc import Callable, Mapping

NOT_MEASURED = -1


def _rising(x: float, middle: float, width: float) -> float:
    return (1 + math.tanh((x - middle) / width / 2)) / 2


def _remainder(x: float) -> float:
    return 100 * (1 - x)


def _frontal(degrees: float) -> float:
    return 100 * max(0.0, math.cos(math.radians(degrees))) ** 2


# OFIQ's name: our measure, and its mapping. OFIQ makes UnifiedQualityScore, Sharpness, CompressionArtifacts and
# the three hidden shares with models of its own; ours stand in, and the first three have mappings of our own.
_MEASURES: dict[str, tuple[str, Callable[[float], float]] | None] = {
    "UnifiedQualityScore": ("utility", lambda x: x),
    "BackgroundUniformity": ("background_gradient", lambda x: 190 * (1 - _rising(x, 10, 100))),
    "IlluminationUniformity": ("illumination_uniformity", lambda x: 100 * math.pow(x, 0.3)),
    "LuminanceMean": ("luminance_mean", lambda x: 100 * _rising(x, 0.2, 0.05) * (1 - _rising(x, 0.8, 0.05))),
    "LuminanceVariance": ("luminance_variance", lambda x: 100 * math.sin(math.pi * 60 * x / (60 * x + 1))),
    "UnderExposurePrevention": ("dark_share", lambda x: 120 * (0.832 - _rising(x, 0.92, 0.05))),
    "OverExposurePrevention": ("bright_share", lambda x: 1 / (x + 0.01)),
    "DynamicRange": ("dynamic_range", lambda x: 12.5 * x),
    "Sharpness": ("sharpness", lambda x: 100 * _rising(x, 0.3, 0.04)),
    "CompressionArtifacts": ("blockiness", lambda x: 100 * (1 - _rising(x, 0.4, 0.08))),
    "NaturalColour": ("colour_distance", lambda x: 200 * (1 - _rising(x, 0, 10))),
    "SingleFacePresent": ("second_face", _remainder),
    "EyesOpen": ("eye_opening", lambda x: 100 * _rising(x, 0.02, 0.01)),
    "MouthClosed": ("mouth_opening", lambda x: 100 * (1 - _rising(x, 0.2, 0.06))),
    "EyesVisible": ("eyes_hidden", _remainder),
    "MouthOcclusionPrevention": ("mouth_hidden", _remainder),
    "FaceOcclusionPrevention": ("face_hidden", _remainder),
    "InterEyeDistance": ("inter_eye_distance", lambda x: 100 * _rising(x, 70, 20)),
    "HeadSize": ("head_size", lambda x: 200 * (1 - _rising(abs(x - 0.45), 0, 0.05))),
    "LeftwardCropOfTheFaceImage": ("leftward_crop", lambda x: 100 * _rising(x, 0.9, 0.1)),
    "RightwardCropOfTheFaceImage": ("rightward_crop", lambda x: 100 * _rising(x, 0.9, 0.1)),
    "MarginAboveOfTheFaceImage": ("margin_above", lambda x: 100 * _rising(x, 1.4, 0.1)),
    "MarginBelowOfTheFaceImage": ("margin_below", lambda x: 100 * _rising(x, 1.8, 0.1)),
    "HeadPoseYaw": ("yaw", _frontal),
    "HeadPosePitch": ("pitch", _frontal),
    "HeadPoseRoll": ("roll", _frontal),
    "ExpressionNeutrality": None,
    "NoHeadCoverings": None,
}


def scalar(name: str, native: float | None) -> int:
    """Return the 0-100 value of one of OFIQ's measures, or -1 if it was not measured."""
    measure = _MEASURES[name]
    if measure is None or native is None:
        return NOT_MEASURED
    return min(max(math.floor(measure[1](native) + 0.5), 0), 100)


def ofiq_values(measures: Mapping[str, float | None]) -> dict[str, float | None]:
    """Return OFIQ's columns after Filename: the native values, then each NAME.scalar."""
    natives = {name: measures.get(measure[0]) if measure else None for name, measure in _MEASURES.items()}
    return natives | {f"{name}.scalar": scalar(name, native) for name, native in natives.items()}
