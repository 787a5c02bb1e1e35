from mdriver.kernels.bnorm.tiling import Style


def default_style(problem, device):
    if not problem.reduces:
        return Style(256, 64, 512)
    return Style(256, 256, 128, stash=True, resident=2)


def search_styles(problem, device):
    return [Style(t, h, s) for t in (128, 256) for h in (64, 128) for s in (128, 256)]
