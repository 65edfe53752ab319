"""A spread of OpenCV's algorithms, each run four times. An argument gives the picture's height."""

import sys

import cv2
import numpy as np

height = int(sys.argv[1])
width = height * 2
random = np.random.default_rng(0)
# Smooth shapes with a little noise, so that edges and corners are neither everywhere nor nowhere.
shapes = cv2.resize(random.integers(0, 235, (height // 32, width // 32, 3), dtype=np.uint8), (width, height))
colour = cv2.UMat(shapes + random.integers(0, 20, shapes.shape, dtype=np.uint8))
matrix = cv2.UMat(random.random((height // 4, height // 4), dtype=np.float32))
signal = cv2.UMat(random.random((height // 2, height // 2), dtype=np.float32))
small = cv2.UMat(np.ascontiguousarray(shapes[: height // 4, : width // 4, 0]))
patch = cv2.UMat(np.ascontiguousarray(shapes[:12, :12, 0]))
turn = cv2.getRotationMatrix2D((width / 2, height / 2), 20, 1.1)

for _ in range(4):
    grey = cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY)
    results = [
        cv2.Canny(cv2.GaussianBlur(grey, (5, 5), 1.2), 5, 15),
        cv2.cvtColor(colour, cv2.COLOR_BGR2Lab),
        cv2.bilateralFilter(grey, 7, 30, 3),
        cv2.medianBlur(grey, 5),
        cv2.erode(grey, np.ones((7, 7), np.uint8)),
        cv2.warpAffine(grey, turn, (width, height), flags=cv2.INTER_CUBIC),
        cv2.resize(colour, (width // 3, height // 3), interpolation=cv2.INTER_AREA),
        cv2.pyrDown(grey),
        cv2.equalizeHist(grey),
        cv2.createCLAHE().apply(grey),
        cv2.integral(grey),
        cv2.cornerHarris(grey, 5, 3, 0.04),
        cv2.matchTemplate(small, patch, cv2.TM_SQDIFF),
        cv2.fastNlMeansDenoising(small, None, 10, 5, 11),
        cv2.gemm(matrix, matrix, 1, None, 0),
        cv2.dft(signal, flags=cv2.DFT_COMPLEX_OUTPUT),
    ]
    cv2.ocl.finish()
print(cv2.ocl.useOpenCL(), len(results))
