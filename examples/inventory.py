"""An inventory of a scan, room by room: python examples/inventory.py room.ply"""

import sys
from collections import Counter

import sceneseg

result = sceneseg.analyze(sys.argv[1]).segment()
sure = [item for item in result.objects if item.score >= 0.5]

for room in result.rooms:
    print(f"{room.name}, {room.area:.1f} square metres")
    for name, count in Counter(item.name for item in sure if item.room == room.id).most_common():
        print(f"  {count} x {name}")

result.save("inventory")
result.export("inventory/plan.svg", overwrite=True)
