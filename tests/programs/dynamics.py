"""Water in OpenMM: short launches on two queues, joined by markers and barriers.

Takes the steps, the box in nm, and perhaps the cutoff. With TAKE_TURNS set, it prints "ready" and waits for a line, both
before its loop and after it.
"""

import os
import sys
import time

import openmm
from openmm import app, unit

WARM_UP = 10


def wait_for_turn() -> None:
    if "TAKE_TURNS" in os.environ:
        print("ready", flush=True)
        input()


steps, side = int(sys.argv[1]), float(sys.argv[2])
cutoff = float(sys.argv[3]) if len(sys.argv) > 3 else 0.9
field = app.ForceField("amber14/tip3p.xml")
water = app.Modeller(app.Topology(), [])
water.addSolvent(field, boxSize=openmm.Vec3(side, side, side) * unit.nanometers)
system = field.createSystem(water.topology, nonbondedMethod=app.PME, nonbondedCutoff=cutoff * unit.nanometer)
integrator = openmm.LangevinMiddleIntegrator(300, 1, 0.002)
simulation = app.Simulation(water.topology, system, integrator, openmm.Platform.getPlatformByName("OpenCL"))
simulation.context.setPositions(water.positions)
wait_for_turn()
simulation.step(WARM_UP)
began = time.perf_counter()
simulation.step(steps - WARM_UP)
simulation.context.getState(getEnergy=True)
print("loop seconds:", time.perf_counter() - began, file=sys.stderr)
wait_for_turn()
print(simulation.currentStep)
