"""Give a thing a name of your own, and teach it: python examples/label_and_train.py room.ply sofa "hot seat" """

import subprocess
import sys

import sceneseg

scan, description, name = sys.argv[1:]

scene = sceneseg.analyze(scan)
editor = sceneseg.Editor(scene, "labels")  # `sceneseg view` makes the same edits in a browser
editor.rename(editor.find(description)[0], name)
editor.save()

subprocess.run([sys.executable, "-m", "sceneseg", "train", "labels", "-o", "taught"], check=True)

for item in sceneseg.analyze(scan, model="taught").segment([name]).objects:
    print(f"{item.name}: {len(item.indices):,} points, score {item.score:.2f}")
