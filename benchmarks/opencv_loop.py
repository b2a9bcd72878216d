"""The peer for enrolment speed: OpenCV's own detector and recogniser over a list of photos.

Usage: opencv_loop.py DETECTOR.onnx RECOGNISER.onnx LIST.txt
"""

import sys
from pathlib import Path

import cv2

detector = cv2.FaceDetectorYN.create(sys.argv[1], "", (250, 250), 0.6)
recogniser = cv2.FaceRecognizerSF.create(sys.argv[2], "")
embeddings = []
for path in Path(sys.argv[3]).read_text().splitlines():
    photo = cv2.imread(path)
    detector.setInputSize(photo.shape[1::-1])
    faces = detector.detect(photo)[1]
    if faces is not None:
        embeddings.append(recogniser.feature(recogniser.alignCrop(photo, faces[0])))
print(len(embeddings))
