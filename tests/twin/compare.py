"""Loads each folder's model file into the PyTorch twin, and compares the two on the step beside it."""

import json
import sys
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))
from peers.pert_gnn import PertGnn  # noqa: E402

TOLERANCE = 1e-4


def load_twin(path):
    with safe_open(path, "pt") as file:
        settings, catalog = (json.loads(file.metadata()[key]) for key in ("settings", "catalog"))
    weights = {
        name: values.double() for name, values in load_file(path).items() if not name.startswith("memory.")
    }
    services = torch.tensor([0] + [service + 1 for service, _ in catalog["operations"]])
    return PertGnn(weights, services, settings["heads"], torch.tensor(settings["quantiles"]))


def worst_error(folder):
    """Each tensor's largest difference from the twin's in float64, as a share of its largest value."""
    twin = load_twin(folder / "model")
    step = load_file(folder / "step.safetensors")
    ours = {name.removeprefix("result/"): step.pop(name) for name in list(step) if name.startswith("result/")}
    batch = {
        name.removeprefix("ids/"): values.long() if name.startswith("ids/") else values.double()
        for name, values in step.items()
    }
    predictions, loss = twin.predictions_and_loss(twin.encode_parts(batch), batch)
    gradients = twin.named(torch.autograd.grad(loss, twin.parameters))
    theirs = {"predictions": predictions.detach(), "loss": loss.detach()} | gradients
    assert ours.keys() == theirs.keys(), ours.keys() ^ theirs.keys()

    # In float32, a gradient far smaller than the rest is mostly rounding, in PyTorch too. So there it is
    # measured against a hundredth of the largest, and in float64 against itself.
    floor = max(values.abs().max() for values in gradients.values()) / 100
    floor = floor if ours["loss"].dtype == torch.float32 else 0
    errors = {}
    for name, values in theirs.items():
        assert values.shape == ours[name].shape, name
        # Softmax ignores the keys' bias, so its gradient is all rounding. The weight's gives the scale.
        scale = theirs[name.replace("key.bias", "key.weight")].abs().max()
        assert scale > 0, f"{name} is zero"
        errors[name] = float(((values - ours[name]).abs().max() / max(scale, floor)).nan_to_num(torch.inf))
    return max(errors.items(), key=lambda entry: entry[1])


def main():
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float64)
    errors = {folder.name: worst_error(folder) for folder in sorted(Path(sys.argv[1]).iterdir())}
    for case, (name, error) in errors.items():
        print(f"{case}: at most {error:.1e}, in {name}")
    return 0 if errors and all(error <= TOLERANCE for _, error in errors.values()) else 1


sys.exit(main())
