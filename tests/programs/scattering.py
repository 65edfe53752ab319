"""Integrates a detector's frames with pyFAI. Takes the frames, and the length of one's side."""

import sys

import numpy
from pyFAI.detectors import Detector
from pyFAI.integrator.azimuthal import AzimuthalIntegrator

frames, side = int(sys.argv[1]), int(sys.argv[2])
detector, centre = Detector(1e-4, 1e-4, max_shape=(side, side)), side * 0.5e-4
integrator = AzimuthalIntegrator(dist=0.1, poni1=centre, poni2=centre, detector=detector, wavelength=1e-10)
image = numpy.random.default_rng(0).poisson(100, (side, side)).astype(numpy.int32)
for _ in range(frames):
    profile = integrator.integrate1d(image, 500, method=("bbox", "csr", "opencl", (0, 0)), error_model="poisson")
print(f"{profile.intensity.mean():.0f}")
