import torch
from torch import Tensor

from peers.given import Given, Pass, Way


def prepare(given: Given) -> Pass:
    weights, seed = given["weights"].detach(), given["seed"]
    hidden = seed.shape[1]
    # Both libraries are fastest with the steps as the first axis.
    x = given["x"].detach().transpose(0, 1).contiguous().requires_grad_()
    lstm = torch.nn.LSTM(x.shape[2], hidden).to(given.device)
    values = {
        "weight_hh_l0": weights[:hidden].T,
        "weight_ih_l0": weights[hidden:-1].T,
        "bias_ih_l0": weights[-1],
        "bias_hh_l0": torch.zeros_like(weights[-1]),
    }
    lstm.load_state_dict(values)
    variables = [x, *(lstm.get_parameter(name) for name in list(values)[:3])]

    def run() -> tuple[Tensor, ...]:
        last = lstm(x)[1][0].squeeze(0)
        return last, *torch.autograd.grad(last, variables, seed)

    def results(found: tuple[Tensor, ...]) -> dict[str, Tensor]:
        out, dx, dhidden, dinput, dbias = found
        return {"out": out, "x": dx.transpose(0, 1), "weights": torch.cat([dhidden.T, dinput.T, dbias[None]])}

    return Pass(run, results)


WAYS = [Way("torch.nn.LSTM (oneDNN)", prepare, ["cpu"]), Way("torch.nn.LSTM (cuDNN)", prepare, ["cuda"])]
