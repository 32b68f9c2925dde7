"""The seeded weights on which the UniSeg3D authors' outputs were recorded."""

import json
import zlib

import numpy as np
import torch


def seeded_checkpoint(shared_data):
    """Tensors under the released checkpoint's names."""
    fixed = np.load(shared_data / "parity/fixed-tensors.npz")
    state = {}
    for key, spec in json.loads((shared_data / "parity/tensors.json").read_text()).items():
        if key in fixed:
            state[key] = torch.tensor(fixed[key])
        elif key.endswith("num_batches_tracked"):
            state[key] = torch.tensor(0)
        else:
            noise = np.random.RandomState(zlib.crc32(key.encode())).standard_normal(spec["shape"])
            state[key] = torch.tensor(spec["mean"] + spec["std"] * noise, dtype=torch.float32)
    return state
