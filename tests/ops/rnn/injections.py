from tests.support.injections import wrap


def change_pytorchs_dropout(probability, factor=1):
    """`factor` is on the second layer's input."""

    @wrap("mdriver.providers.torch.rnn._on_our_layout")
    def on_our_layout(original, torch, module, problem):
        if problem.probability:
            module.dropout = probability
            module.weight_ih_l1.detach().mul_(factor)
        return original(torch, module, problem)
