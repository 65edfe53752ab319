"""Image filters by OpenCV, 20 rounds unless an argument says. OPENCV_OPENCL_DEVICE=:CPU: lets it use a CPU runtime."""

import sys

import cv2
import numpy as np

picture = cv2.UMat(np.random.default_rng(0).integers(0, 255, (720, 1280, 3), dtype=np.uint8))
for _ in range(int(sys.argv[1]) if len(sys.argv) > 1 else 20):
    blurred = cv2.GaussianBlur(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), (5, 5), 1.2)
    edges = cv2.resize(cv2.Canny(blurred, 50, 150), (640, 360)).get()
print(cv2.ocl.useOpenCL(), edges.shape, int(blurred.get().sum()))
