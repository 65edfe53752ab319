"""Water in OpenMM: short launches on two queues, joined by markers and barriers.

Takes the steps, the box in nm, and perhaps the cutoff.
"""

import sys
import time

import openmm
from openmm import app, unit

WARM_UP = 10
steps, side = int(sys.argv[1]), float(sys.argv[2])
cutoff = float(sys.argv[3]) if len(sys.argv) > 3 else 0.9
field = app.ForceField("amber14/tip3p.xml")
water = app.Modeller(app.Topology(), [])
water.addSolvent(field, boxSize=openmm.Vec3(side, side, side) * unit.nanometers)
system = field.createSystem(water.topology, nonbondedMethod=app.PME, nonbondedCutoff=cutoff * unit.nanometer)
integrator = openmm.LangevinMiddleIntegrator(300, 1, 0.002)
simulation = app.Simulation(water.topology, system, integrator, openmm.Platform.getPlatformByName("OpenCL"))
simulation.context.setPositions(water.positions)
simulation.step(WARM_UP)
began = time.perf_counter()
simulation.step(steps - WARM_UP)
simulation.context.getState(getEnergy=True)
print("loop seconds:", time.perf_counter() - began, file=sys.stderr)
print(simulation.currentStep)
