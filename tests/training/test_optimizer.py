import pytest
import torch

from sceneseg.training.optimizer import MOMENTUM, make_optimizer, orthogonalize
from sceneseg.training.recipe import Schedule


@pytest.mark.parametrize("shape", [(3, 64, 16), (2, 16, 48)])
def test_orthogonalize_keeps_directions_and_levels_their_weights(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    inner = left.mT @ orthogonalize(matrices) @ right.mT
    values = inner.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(inner, torch.diag_embed(values), atol=1e-4, rtol=0)
    assert values.min() > 0.65 and values.max() < 1.25


def test_steps_match_torch_for_kernels_and_for_vectors():
    torch.manual_seed(0)
    kernel, bias = torch.nn.Parameter(torch.randn(8, 16, 32)), torch.nn.Parameter(torch.randn(32))
    matrix, vector = (
        torch.nn.Parameter(kernel.detach().flatten(0, 1).clone()),
        torch.nn.Parameter(bias.detach().clone()),
    )
    ours = make_optimizer([kernel, bias], Schedule(optimizer="muon", rate=0.1))
    theirs = [
        torch.optim.Muon([matrix], 0.1, weight_decay=0.05, momentum=MOMENTUM, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([vector], 0.1, weight_decay=0.05),
    ]
    for _ in range(3):
        kernel.grad, bias.grad = torch.randn_like(kernel), torch.randn_like(bias)
        matrix.grad, vector.grad = kernel.grad.flatten(0, 1).clone(), bias.grad.clone()
        for optimizer in (ours, *theirs):
            optimizer.step()
    torch.testing.assert_close(kernel.flatten(0, 1), matrix, atol=5e-3, rtol=0)  # torch iterates in bfloat16
    torch.testing.assert_close(bias, vector)
