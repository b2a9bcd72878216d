"""Fit the network of vultus.face.leaning: python -m scripts.fit_lean DATA

Each face's true lean is model-labelled, by the face mesh or, for turned faces, by the detector's landmarks.
The network learns to undo random turns of the people that shipped fits may see.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from benchmarks.people import seen_in_fit
from vultus.errors import Refused
from vultus.face import leaning
from vultus.face.choosing import choose_face
from vultus.face.finding import scan, tilt
from vultus.face.mesh import LEFT_EYE, RIGHT_EYE, fit_mesh
from vultus.face.pose import five_point_yaw
from vultus.media.photo import read_photo
from vultus.models.mesh import MeshModel
from vultus.models.pack import load_pack
from vultus.workflows.sources import read_source

PHOTOS = {"lfw": 1500, "utkface": 1200, "cfp": 1000, "london": 300}
TURNS_A_PHOTO = 40
EPOCHS = 8


def examples(data, random):
    detector, mesh = load_pack().detector, MeshModel()
    for name, count in PHOTOS.items():
        entries = [one for one in read_source(data / name / "manifest.csv") if seen_in_fit(name, one.subject)]
        for position in random.permutation(len(entries))[:count]:
            pixels = read_photo(entries[position].media, name).pixels
            found = scan(pixels, detector, scale=160 / max(pixels.shape))
            try:
                face = found[choose_face(found, "center", pixels.shape, name)]
            except Refused:
                continue
            landmarks = face.landmarks
            if abs(five_point_yaw(landmarks)) < 40:
                points = fit_mesh(pixels, landmarks, mesh).points[:, :2]
                landmarks = np.array([points[RIGHT_EYE].mean(0), points[LEFT_EYE].mean(0), *points[[1, 61, 291]]])
            for turn in np.where(random.random(TURNS_A_PHOTO) < 0.6, 15, 120) * random.normal(size=TURNS_A_PHOTO):
                # Boxes are looser on faces that are far from upright.
                slack = 0.025 if abs(turn) < 25 else 0.06
                centre = face.centre + random.normal(size=2) * slack * face.size
                size = face.size * np.exp(random.normal() * 2 * slack)
                yield leaning.disc(pixels, centre, size, tilt(landmarks) - turn), np.radians(turn)


def main():
    torch.manual_seed(0)
    views, turns = (
        torch.tensor(np.array(column), dtype=torch.float32)
        for column in zip(*examples(Path(sys.argv[1]), np.random.default_rng(0)), strict=True)
    )
    targets = torch.stack([turns.cos(), turns.sin()], dim=1)
    layers = [torch.nn.Linear(views.shape[1], 160), torch.nn.Linear(160, 64), torch.nn.Linear(64, 2)]
    network = torch.nn.Sequential(
        torch.nn.Dropout(0.05), layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2]
    )
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(views)).split(256)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=len(batches))
    for batch in batches:
        optimiser.zero_grad()
        (network(views[batch]) - targets[batch]).norm(dim=1).mean().backward()
        optimiser.step()
        schedule.step()
    arrays = [values.detach().numpy().T.astype(np.float16) for layer in layers for values in (layer.weight, layer.bias)]
    np.savez(leaning.PARAMETERS, *arrays)


if __name__ == "__main__":
    main()
