"""ID-photo measures of where the head is and what the eyes and mouth do."""

import math

import numpy as np

from vultus.face import mesh as places
from vultus.quality.portrait import CROWN, Portrait

# Past this yaw the correction of the eye distance would only magnify noise.
_WIDEST_CORRECTION = 75


def framing_measures(portrait: Portrait) -> dict[str, float]:
    height, width = portrait.pixels.shape[:2]
    apart = math.dist(*portrait.eyes)
    across, down = portrait.eyes.mean(axis=0).tolist()
    face = portrait.eyes_to_chin
    yaw = math.radians(min(abs(portrait.pose.yaw), _WIDEST_CORRECTION))
    return {
        "inter_eye_distance": apart / math.cos(yaw),
        "head_size": face / height,
        "head_height": (1 + CROWN) * face / height,
        "off_centre": abs(across / width - 0.5),
        "leftward_crop": portrait.eyes[:, 0].min() / apart,
        "rightward_crop": (width - portrait.eyes[:, 0].max()) / apart,
        "margin_above": down / face,
        "margin_below": (height - down) / face,
    }


def expression_measures(portrait: Portrait) -> dict[str, float]:
    points = portrait.mesh.points
    openings = [np.hypot(*(lid[3:6] - lid[13:10:-1]).T).max() for lid in portrait.regions["eyes"]]
    parting = np.hypot(*(points[places.INNER_LOWER_LIP] - points[places.INNER_UPPER_LIP])[:, :2].T).max()
    frontal = points @ portrait.mesh.rotation
    right, left = frontal[[places.LIPS[0], places.LIPS[10]]]
    eyes = math.dist(frontal[places.RIGHT_EYE[0]], frontal[places.LEFT_EYE[0]])
    middle = frontal[places.INNER_UPPER_LIP[1]] + frontal[places.INNER_LOWER_LIP[1]]
    # A smile also widens the mouth, but a limit on width would fail people whose mouths are wide.
    lift = (middle - right - left)[1] / 2
    return {
        "eye_opening": min(openings) / portrait.eyes_to_chin,
        "mouth_opening": parting / portrait.eyes_to_chin,
        "smile": lift / eyes,
    }
