"""Workers that come and go fit a linear model as DiLoCo does: many steps alone, and one together.

Run it on each worker as: python diloco.py SEED_ADDRESS
"""

import contextlib
import sys

import hivekad
import numpy as np

truth, random = np.linspace(-1, 1, 32), np.random.default_rng()
state = weights, momentum, step = np.zeros(32), np.zeros(32), np.zeros(1)

with hivekad.DHT(sys.argv[1:]) as dht, hivekad.Group(dht, "diloco", 2, 8) as group:
    while step[0] < 40:
        generation = group.join(float(step[0]))
        with contextlib.suppress(hivekad.UnreachableError):  # Somebody came or went: join again.
            # Everybody takes the state of the worker that is furthest ahead.
            group.average(state, weight=float(generation.rank == np.argmax(generation.values)))
            while step[0] < 40:
                local = weights.copy()
                for x in random.normal(size=(100, 32)):
                    local -= 0.01 * (x @ local - x @ truth) * x
                group.average(drift := weights - local)
                momentum[:] = 0.5 * momentum + drift
                weights -= 0.7 * (drift + 0.5 * momentum)
                step += 1
                print(f"step {step[0]:.0f} of {generation.size} workers:", np.std(weights - truth))
