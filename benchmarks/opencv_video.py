"""The peer for video speed: OpenCV's own decoder, detector and recogniser, on five frames a second.

Usage: opencv_video.py DETECTOR.onnx RECOGNISER.onnx CLIP
"""

import itertools
import sys

import cv2

detector = cv2.FaceDetectorYN.create(sys.argv[1], "", (640, 360), 0.6)
recogniser = cv2.FaceRecognizerSF.create(sys.argv[2], "")
clip = cv2.VideoCapture(sys.argv[3])
step = round(clip.get(cv2.CAP_PROP_FPS) / 5)
embeddings = []
for number in itertools.count():
    if not clip.grab():
        break
    if number % step == 0:
        frame = cv2.resize(clip.retrieve()[1], (640, 360))
        faces = detector.detect(frame)[1]
        for face in () if faces is None else faces:
            embeddings.append(recogniser.feature(recogniser.alignCrop(frame, face)))
print(len(embeddings))
