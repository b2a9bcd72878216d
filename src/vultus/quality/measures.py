"""Every ID-photo measure of one face."""

import math
from dataclasses import dataclass, field

from vultus.arrays import Pixels
from vultus.face.finding import close_up, scan
from vultus.face.mesh import fit_mesh, head_pose
from vultus.face.record import PROFILE_FROM, Face
from vultus.models.mesh import MeshModel
from vultus.models.roles import Detection, Detector
from vultus.quality.background import background_measures
from vultus.quality.detail import detail_measures
from vultus.quality.framing import expression_measures, framing_measures
from vultus.quality.lighting import lighting_measures
from vultus.quality.occlusion import OcclusionModel, occlusion_measures
from vultus.quality.portrait import Portrait

# The measures, in the order of a table's columns, under the region of the photo that each describes.
_BY_REGION = (
    ("face", "utility"),
    ("head", "yaw pitch roll head_size head_height off_centre leftward_crop rightward_crop margin_above margin_below"),
    ("eyes", "inter_eye_distance eye_opening eyes_hidden eye_light eye_whites clipped_eyes"),
    ("mouth", "mouth_opening smile mouth_hidden"),
    ("face", "face_hidden sharpness blockiness highlights shadows crushed_share clipped_share"),
    ("face", "luminance_mean luminance_variance dark_share bright_share dynamic_range"),
    ("cheeks", "light_balance illumination_uniformity colour_distance"),
    ("background", "background_gradient background_spread background_level"),
    ("others", "second_face"),
)
REGION_OF = {name: region for region, names in _BY_REGION for name in names.split()}

# Below this presence the mesh is a guess, and so is whatever is measured on it.
_LEAST_PRESENCE = 0.1
_MOSTLY = 0.5
_WHITES_SHOW_FROM = 0.045
# Other faces are looked for with the subject's at this size, so down to about an eighth of it.
_SUBJECT_SIZE = 96
_LONGEST_SCAN = 1280
_OTHER_FACE_DOUBT = 0.08


@dataclass(frozen=True, slots=True, eq=False)
class Gauges:
    """The models that measuring needs. Threads may share them."""

    detector: Detector
    mesh: MeshModel = field(default_factory=MeshModel)
    occlusion: OcclusionModel = field(default_factory=OcclusionModel)

    def measure(self, pixels: Pixels, face: Face) -> tuple[Portrait, dict[str, float | None]]:
        """Return a face's portrait and its value of each measure in REGION_OF; None where none can be had."""
        mesh = fit_mesh(pixels, face.landmarks, self.mesh)
        pose = head_pose(mesh, face.landmarks)
        others = self._others(pixels, face)
        portrait = Portrait.of(pixels, mesh, pose, others)
        largest = max((other.size**2 for other in others), default=0.0)
        found = {
            "utility": math.nan if face.quality is None else face.quality,
            "yaw": pose.yaw,
            "pitch": pose.pitch,
            "roll": pose.roll,
            "second_face": min(largest / (face.box[2] * face.box[3]), 1.0),
        }
        if abs(pose.yaw) < PROFILE_FROM:
            found |= occlusion_measures(portrait, face.landmarks, self.occlusion)
            if mesh.presence >= _LEAST_PRESENCE:
                for measures in (
                    framing_measures,
                    expression_measures,
                    lighting_measures,
                    detail_measures,
                    background_measures,
                ):
                    found |= measures(portrait)
            # The mesh draws eyes and lips on whatever covers them.
            if found["eyes_hidden"] > _MOSTLY:
                found["eye_opening"] = found["clipped_eyes"] = math.nan
            # Between lowered lids there is only skin, whose tone must not count.
            if not found.get("eye_opening", 0) >= _WHITES_SHOW_FROM:
                found["eye_whites"] = math.nan
            if found["mouth_hidden"] > _MOSTLY:
                found["mouth_opening"] = found["smile"] = math.nan
        values = {name: float(found.get(name, math.nan)) for name in REGION_OF}
        return portrait, {name: round(value, 6) if math.isfinite(value) else None for name, value in values.items()}

    def _others(self, pixels: Pixels, face: Face) -> list[Detection]:
        scale = min(_SUBJECT_SIZE / math.sqrt(face.box[2] * face.box[3]), _LONGEST_SCAN / max(pixels.shape), 1.0)
        nose = face.landmarks[2]
        rough = [other for other in scan(pixels, self.detector, scale=scale) if not other.covers(nose)]
        seen = filter(None, (close_up(pixels, other, self.detector) for other in rough))
        return [other for other in seen if other.confidence >= self.detector.sure_from - _OTHER_FACE_DOUBT]
