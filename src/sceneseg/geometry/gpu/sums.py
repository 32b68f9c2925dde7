"""Sparse products that add in a fixed order, on any device."""

from typing import NamedTuple, Self

import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional


class SparseRows(NamedTuple):
    """A matrix of compressed rows, as in SciPy. A row is summed by one thread, so none should be very long."""

    data: Tensor
    indices: Tensor
    indptr: Tensor

    @classmethod
    def of(cls, matrix: sparse.csr_array, device: str | torch.device) -> Self:
        data, indices, indptr = (torch.tensor(getattr(matrix, name), device=device) for name in cls._fields)
        return cls(data, indices.long(), indptr.long())

    @classmethod
    def from_entries(cls, data: Tensor, rows: Tensor, columns: Tensor, height: int) -> Self:
        rows, order = rows.sort(stable=True)
        indptr = torch.searchsorted(rows, torch.arange(height + 1, dtype=rows.dtype, device=rows.device))
        return cls(data[order], columns[order], indptr)

    @property
    def rows(self) -> Tensor:
        """The row of each entry."""
        return torch.searchsorted(self.indptr, torch.arange(len(self.data), device=self.data.device), right=True) - 1

    def __matmul__(self, dense: Tensor) -> Tensor:
        weights = self.data.to(dense.dtype)
        return functional.embedding_bag(self.indices, dense, self.indptr[:-1], mode="sum", per_sample_weights=weights)
