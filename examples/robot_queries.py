"""Where should a robot go? python examples/robot_queries.py room.ply "go to the sofa" "bring me the elephant" """

import sys

import sceneseg

scene = sceneseg.analyze(sys.argv[1])  # the costly work, once

for request in sys.argv[2:]:
    matches = scene.find(request)
    if not matches:
        print(f"{request}: not here")
        continue
    best = matches[0]
    x, y, z = best.box.center  # in the scan's own coordinates
    print(f"{request}: {best.name} {best.id} at ({x:.2f}, {y:.2f}, {z:.2f}), score {best.score:.2f}")
