"""`render` for many views at once on a GPU: discs are expanded into pixel fragments, which are scattered."""

import warnings
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sceneseg.geometry.render import Exposure, Rendering, Splats, lens_of

_BATCH_VIEWS, _BATCH_DISCS = 16, 4_000_000  # bounds on what is in memory at once
_AGREEMENT = 0.98  # the share of pixels that must match the CPU's; rounding moves the edges of a few discs
_LOW = (1 << 31) - 1  # a sort key holds a positive float's bits above a disc's number


def render_checked(splats: Splats, exposures: Sequence[Exposure], device: torch.device) -> list[Rendering] | None:
    """As `render_all`, with the fullest view compared with the CPU's. None, with a warning, if that fails."""
    try:
        views = render_all(splats, exposures, device)
        fullest = int(np.argmax([np.count_nonzero(view.points >= 0) for view in views]))
        share = agreement(views[fullest], exposures[fullest].on_cpu(splats))
        if share >= _AGREEMENT:
            return views
        problem = f"matches the CPU's in only {share:.0%} of pixels"
    except RuntimeError as error:  # a full memory, too
        problem = f"failed ({error})"
    warnings.warn(f"Rendering on {device} {problem}; rendering on the CPU.", stacklevel=1)
    return None


def agreement(actual: Rendering, expected: Rendering) -> float:
    """The share of pixels with the same depth, colour and point. Unblended, coplanar discs tie, so any will do."""
    same = np.isclose(actual.depth, expected.depth, atol=1e-3) & ((actual.points < 0) == (expected.points < 0))
    same &= np.isclose(actual.colors, expected.colors, rtol=1e-2, atol=0.1).all(2)
    return float(np.mean(same & ((actual.points == expected.points) | (expected.colors[..., 3] == 0))))


def render_all(splats: Splats, exposures: Sequence[Exposure], device: torch.device) -> list[Rendering]:
    """The cameras share one image size."""
    discs, points = torch.tensor(splats.discs, device=device), torch.tensor(splats.points, device=device)
    spheres = discs.new_tensor(np.column_stack([splats.blocks.centers, splats.blocks.radii]))
    block = torch.repeat_interleave(torch.tensor(np.diff(splats.blocks.bounds), device=device))
    batch = min(_BATCH_VIEWS, 1 + _BATCH_DISCS // len(discs))
    views: list[Rendering] = []
    for start in range(0, len(exposures), batch):
        some = exposures[start : start + batch]
        shape = len(some), some[0].camera.height, some[0].camera.width
        blend = torch.tensor([exposure.blend for exposure in some], device=device)
        colors, disc, depth = _composite(
            discs, blend, shape, *_fragments(*_footprints(discs, spheres, block, some), shape)
        )
        shown = points[disc.clamp(max=len(points) - 1)].masked_fill_(depth.isinf(), -1)
        views += map(Rendering, *(values.unflatten(0, shape).cpu().numpy() for values in (colors, shown, depth)))
    return views


def _footprints(discs: Tensor, spheres: Tensor, block: Tensor, exposures: Sequence[Exposure]) -> tuple[Tensor, Tensor]:
    """For each disc in each view's frustum: its geometry in that camera, and its numbers and box of pixels."""
    poses = discs.new_tensor(np.stack([exposure.camera.pose for exposure in exposures]))
    lenses = discs.new_tensor(np.stack([lens_of(one.camera, one.see_through, one.far) for one in exposures]))
    fx, fy, cx, cy, near, see_through, far = lenses.T[..., None]
    turns, radius = poses[:, :3, :3].mT, discs[:, 6]
    x, y, z = (turns @ (discs[:, :3].T - poses[:, :3, 3:])).unbind(1)  # each [views, discs]
    nx, ny, nz = (turns @ discs[:, 3:6].T).unbind(1)
    facing = nx * x + ny * y + nz * z
    closest = (turns @ (spheres[:, :3].T - poses[:, :3, 3:]))[:, 2] - spheres[:, 3]  # `far` cuts whole blocks
    live = (z >= near + radius) & (closest[:, block] <= far) & ~((facing > 0) & (z < see_through))
    middles, box = [], []
    camera = exposures[0].camera
    for across, normal, focal, centre, size in ((x, nx, fx, cx, camera.width), (y, ny, fy, cy, camera.height)):
        slope = across / z
        half = (focal * radius / z * (1 + slope**2 - (normal - slope * nz) ** 2).clamp(min=0).sqrt()).clamp(min=0.75)
        middles.append(middle := focal * slope + centre)
        first, last = ((middle + side + 1).clamp(0, size).floor() for side in (-half, half))
        live &= last > first
        box += [first, last - first]
    view, disc = torch.nonzero(live, as_tuple=True)
    geometry = torch.stack([value[view, disc] for value in (x, y, z, nx, ny, nz, facing, *middles)])
    numbers = torch.stack([view, disc, *(value[view, disc].long() for value in box)])
    return torch.cat([geometry, radius[disc][None], lenses[view, :4].T]), numbers


def _fragments(geometry: Tensor, numbers: Tensor, shape: tuple[int, int, int]) -> tuple[Tensor, ...]:
    """For each pixel that a disc covers: the pixel, the disc, the depth and the squared distance from its centre."""
    areas = numbers[3] * numbers[5]
    owner = torch.repeat_interleave(areas)
    place = torch.arange(len(owner), device=owner.device) - (areas.cumsum(0) - areas)[owner]
    view, disc, left, width, top = numbers[:5, owner]
    x, y, z, nx, ny, nz, facing, u, v, radius, fx, fy, cx, cy = geometry[:, owner]
    column, row = left + place % width, top + place // width
    rx, ry = (column - cx) / fx, (row - cy) / fy
    depth = facing / (nx * rx + ny * ry + nz)
    spread = ((depth * rx - x) ** 2 + (depth * ry - y) ** 2 + (depth - z) ** 2) / radius**2
    on_screen = ((column - u) ** 2 + (row - v) ** 2) / 0.75**2
    depth, spread = depth.where(spread < on_screen, z), spread.where(spread < on_screen, on_screen)
    covered = torch.nonzero(spread < 1)[:, 0]
    return tuple(value[covered] for value in ((view * shape[1] + row) * shape[2] + column, disc, depth, spread))


def _composite(
    discs: Tensor, blend: Tensor, shape: tuple[int, int, int], pixel: Tensor, *fragments: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Each pixel's colour sums, disc and depth."""
    (disc, depth, spread), count = fragments, shape[0] * shape[1] * shape[2]
    nearest = depth.new_full((count,), torch.inf).scatter_reduce_(0, pixel, depth, "amin")
    blends = blend[pixel // (shape[1] * shape[2])]
    weight = (1.01 - spread) ** 4 * (blends & (depth < nearest[pixel] + discs[disc, 6]))
    paint = torch.nn.functional.pad(discs[disc, 7:], (0, 1), value=1) * weight[:, None]
    # Summed in float64, so that the order of the atomic additions is lost in rounding.
    colors = paint.new_zeros(count, 4, dtype=torch.float64).index_add_(0, pixel, paint.double())
    strength = weight.where(blends, (depth == nearest[pixel]).float())
    keys = strength.view(torch.int32).long() << 31 | _LOW - disc
    return colors.float(), _LOW - (keys.new_zeros(count).scatter_reduce_(0, pixel, keys, "amax") & _LOW), nearest
