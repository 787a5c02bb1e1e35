"""Makes gemm's solvers and reference take paths that small problems would not."""

from tests.support.injections import set_constant, wrap


def use_tiny_reference_blocks():
    set_constant("mdriver.host_ref.gemm.tiling._LARGEST_OPERAND", 200)
    set_constant("mdriver.host_ref.gemm.tiling._LARGEST_RESULT", 100)


def use_wide_offsets_bands_and_short_splits():
    set_constant("mdriver.kernels.gemm.product._NARROW_COUNT", 0)
    set_constant("mdriver.kernels.gemm.tiling.Tiling._band_height", lambda tiling, device: 2)

    @wrap("mdriver.kernels.gemm.tiling.Tiling.split_choices")
    def split_choices(original, tiling, longest_split, device):
        return original(tiling, 64, device)


def choose_the_tile_by_the_depth():
    @wrap("mdriver.kernels.gemm.solver._ranked")
    def ranked(original, solver, product, device):
        kinds = {(one.tile, one.cluster): (ns, one) for ns, one in reversed(original(solver, product, device))}
        return [kinds[sorted(kinds)[product.depth // 8 % len(kinds)]]]
