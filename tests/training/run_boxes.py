"""The paper's recipe on box rooms, as a process of its own: run_boxes.py FOLDER TEXT_ENCODER SETTING..."""

import os
import sys
from pathlib import Path

import torch
from tiny_training import SMALL_SETTINGS, box_dataset

from sceneseg.training.start import Origin
from sceneseg.training.train import train

folder, text_encoder, *settings = sys.argv[1:]
if "RANK" in os.environ:  # meeting through a file opens no port beyond the loopback
    meeting = Path(f"{folder}.meeting").as_uri()
    torch.distributed.init_process_group("gloo", meeting, rank=int(os.environ["RANK"]), world_size=2)
train(
    box_dataset(3),
    folder,
    "paper",
    Origin(text_encoder=text_encoder),
    settings=[*SMALL_SETTINGS, *settings],
    device="cpu",
)
if "RANK" in os.environ:
    torch.distributed.destroy_process_group()
