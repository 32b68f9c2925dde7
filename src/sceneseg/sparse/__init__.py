"""Sparse voxel convolution: a plain PyTorch reference, a numba kernel for CPUs and Triton kernels for GPUs."""

from sceneseg.sparse.backend import use_backend
from sceneseg.sparse.convolution import convolve
from sceneseg.sparse.kernel_map import KernelMap
from sceneseg.sparse.voxels import Level, build_pyramid, submanifold_map, voxelize

__all__ = ["KernelMap", "Level", "build_pyramid", "convolve", "submanifold_map", "use_backend", "voxelize"]
