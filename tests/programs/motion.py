"""More of OpenCV's algorithms, given the picture's height and how often to run each.

The cost estimate is judged by these, so it must never be tuned to them.
"""

import sys

import cv2
import numpy as np

height = int(sys.argv[1])
width = height * 2
random = np.random.default_rng(1)
shapes = cv2.resize(random.integers(0, 235, (height // 32, width // 32, 3), dtype=np.uint8), (width, height))
pixels = shapes + random.integers(0, 20, shapes.shape, dtype=np.uint8)
colour, grey = cv2.UMat(pixels), cv2.UMat(np.ascontiguousarray(pixels[:, :, 0]))
before, after = (cv2.UMat(np.ascontiguousarray(pixels[: height // 2, x : x + width // 2, 1])) for x in (0, 3))
floats = cv2.UMat(random.random((height, width), dtype=np.float32))
descriptors = cv2.UMat(random.random((height, 64), dtype=np.float32))
tilt = np.array([[1, 0.1, 5], [0.05, 1, 3], [1e-5, 2e-5, 1]])
background, stereo = cv2.createBackgroundSubtractorMOG2(), cv2.StereoBM_create(32, 9)

for _ in range(int(sys.argv[2])):
    results = [
        cv2.calcOpticalFlowFarneback(before, after, cv2.UMat(), 0.5, 0, 9, 2, 5, 1.1, 0),
        stereo.compute(before, after),
        background.apply(colour),
        cv2.BFMatcher().match(descriptors, descriptors),
        cv2.FastFeatureDetector_create(25).detect(before),
        cv2.filter2D(floats, -1, np.ones((7, 7), np.float32)),
        cv2.boxFilter(floats, -1, (11, 11)),
        cv2.Laplacian(floats, -1, ksize=5),
        cv2.pyrUp(before),
        cv2.warpPerspective(colour, tilt, (width, height)),
        cv2.cvtColor(colour, cv2.COLOR_BGR2HSV),
        cv2.cartToPolar(floats, floats),
        cv2.transpose(floats),
        cv2.minMaxLoc(floats),
        cv2.meanStdDev(floats),
        cv2.moments(grey),
        cv2.reduce(floats, 0, cv2.REDUCE_SUM),
    ]
    cv2.ocl.finish()
print(cv2.ocl.useOpenCL(), len(results))
