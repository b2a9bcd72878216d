"""Test pictures made from the ORL faces and scikit-image's public-domain portrait."""

import io

import numpy as np
from PIL import Image
from skimage import data


def portrait():
    return Image.fromarray(data.astronaut()[:300, 80:340])


def saved(image, form, **options):
    buffer = io.BytesIO()
    image.save(buffer, form, **options)
    return buffer.getvalue()


def pasted(size, *placed):
    """Return a grey canvas with each (photo, left, top, zoom) on it."""
    canvas = Image.new("RGB", size, (110, 110, 110))
    for photo, left, top, zoom in placed:
        face = Image.open(photo).convert("RGB")
        canvas.paste(face.resize((round(face.width * zoom), round(face.height * zoom))), (left, top))
    return canvas


def cosine(one, other):
    return float(one @ other / np.linalg.norm(one) / np.linalg.norm(other))
