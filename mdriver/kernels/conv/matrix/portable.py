"""The solver on the wave-level matrix product."""

from collections.abc import Mapping, Sequence
from typing import Any

from mdriver.kernels import has_matrix_units, kernel
from mdriver.kernels.conv.matrix.product import Product
from mdriver.kernels.conv.matrix.solver import MatrixSolver
from mdriver.kernels.conv.matrix.tiling import Tiling
from mdriver.kernels.lib.tiles import portable
from mdriver.kernels.lib.tiles.tile import CostModel, Tile
from mdriver.kernels.lib.workspace import Address
from mdriver.ops.conv.problem import Conv
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Argument, EarlyLaunch, Launch


class Portable(MatrixSolver):
    id, name = 1004, "matrix"
    whole_steps = False

    def refusal(self, problem: Conv, device: DeviceInfo) -> str | None:
        if not has_matrix_units(device):
            return f"it has no matrix instructions for {device.arch}"
        return super().refusal(problem, device)

    def tiles(self, product: Product, device: DeviceInfo) -> Sequence[Tile]:
        tiles = portable.tiles(device, product.a.tensor.dtype.size, product.a.k_major)
        return [
            tile for tile in tiles if 2 * Tiling(product, tile, whole_steps=False).stage_bytes <= device.shared_bytes
        ]

    def cost_model(self, device: DeviceInfo) -> CostModel:
        return portable.cost_model(device)

    def launch(
        self,
        tiling: Tiling,
        device: DeviceInfo,
        addresses: Mapping[str, Address],
        result: Argument,
        mender: Argument,
        **constants: Any,
    ) -> Launch:
        block = portable.block(tiling.tile, tiling.stage_bytes, device)
        constants["RAGGED"] = tiling.is_ragged(tiling.product.a) or tiling.is_ragged(tiling.product.b)
        code = kernel("conv/matrix/portable.hip", "conv_matrix", **constants, **block.constants)
        arguments = [*tiling.operands(addresses), result, tiling.argument(), mender]
        return EarlyLaunch(code, tiling.tiles * tiling.product.phases, block.threads, arguments, block.shared_bytes)
