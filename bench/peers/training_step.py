"""The peer starts from a batch that is already collated on the device, which tailgrad puts together inside
its own timing."""

from functools import partial

import torch
from torch import Tensor

from peers.given import Given, Pass, Way
from peers.pert_gnn import PertGnn

# Rounding puts a few ReLU inputs on the other side of 0, and Adam's first step is the sign of a gradient.
GRADIENT_TOLERANCE = 1e-3


def prepare(given: Given, compiles: bool = False) -> Pass:
    weights = {name: values for name, values in given.inputs.items() if values.requires_grad}
    batch = {name: values for name, values in given.inputs.items() if name not in weights}
    model = PertGnn(weights, given["service_of_operation"], int(given["attention_heads"]), given["quantiles"])
    encode_parts = model.encode_parts
    if compiles:  # torch.compile does not trace an LSTM
        torch.compiler.reset()
        encode_parts = torch.compile(encode_parts, dynamic=False)

    rate, decay = given["adam"].tolist()
    adam = torch.optim.AdamW(
        model.parameters, rate, weight_decay=decay, fused=True, capturable=given.device == "cuda"
    )
    means = [parameter.detach().clone() for parameter in model.parameters]

    def backward() -> Tensor:
        adam.zero_grad()
        predictions, loss = model.predictions_and_loss(encode_parts(batch), batch)
        loss.backward()
        return predictions.detach()

    def run() -> None:
        backward()
        torch.nn.utils.clip_grad_norm_(model.parameters, 1, foreach=True)
        adam.step()
        with torch.no_grad():
            torch._foreach_lerp_(means, model.parameters, 0.05)

    first = {"out": backward()} | model.named([parameter.grad for parameter in model.parameters])
    return Pass(run, lambda _: first | {"updated": backward()})


WAYS = [Way("PyG", prepare), Way("PyG, compiled", partial(prepare, compiles=True), compiles=True)]
