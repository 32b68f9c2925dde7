import collections
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from sceneseg.core.errors import SceneSegError
from sceneseg.io.pickles import Unknown, load_arrays, load_data


class Trainer:
    """Unpickling this the usual way creates a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def save_plain(protocol):
    return lambda content, path: path.write_bytes(pickle.dumps(content, protocol))


SAVERS = {
    "zip": torch.save,
    "legacy": lambda content, path: torch.save(content, path, _use_new_zipfile_serialization=False),
    "pickle 2": save_plain(2),
    "pickle 5": save_plain(5),
}


@pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)
def test_data_is_read_and_code_is_not_run(save, tmp_path):
    base = torch.arange(24.0).view(2, 3, 4)
    tensors = {
        "view": base.permute(2, 0, 1)[1:],
        "count": torch.tensor(7),
        "half": base.half(),
        "brain": base.bfloat16(),
        "flags": base > 3,
        "parameter": torch.nn.Parameter(base),
    }
    arrays = [np.asfortranarray(base.numpy()), np.array([1, 2], ">i4"), np.float32(1.5), np.zeros(0)]
    others = [Trainer(tmp_path / "ran"), collections.defaultdict(list, a=[1]), collections.deque([1]), {1}, dict.get]
    others += [np.array([Trainer(tmp_path / "ran")]), torch.nn.Linear(1, 1)]
    state = collections.OrderedDict((f"module.{name}", tensor) for name, tensor in tensors.items())
    save({"state_dict": state, "arrays": arrays, "others": others}, tmp_path / "file.pth")

    content, named = load_data(tmp_path / "file.pth"), load_arrays(tmp_path / "file.pth")
    assert not (tmp_path / "ran").exists()
    assert isinstance(content["others"][0], Unknown)
    assert named.keys() == tensors.keys()
    for name, tensor in tensors.items():
        assert_array_equal(named[name], tensor.detach().float().numpy())
    for ours, theirs in zip(content["arrays"], arrays, strict=True):
        assert_array_equal(ours, theirs)


@pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)
def test_a_cut_file_is_named(save, tmp_path):
    path = tmp_path / "cut.pth"
    save({"weight": torch.zeros(1000)}, path)
    path.write_bytes(path.read_bytes()[:-600])
    with pytest.raises(SceneSegError, match=r"cut\.pth.*truncated"):
        load_data(path)
