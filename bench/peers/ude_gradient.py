"""The gradient of Eq. 7 for fluid-nnmc with diffrax: the same model, solver, tolerances and precision."""

from functools import partial
from typing import Any

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import torch

from peers.given import Given, Pass, Way

jax.config.update("jax_enable_x64", True)

GRADIENT_TOLERANCE = 2e-3  # each side chooses its own steps, at rtol 1e-3
MAX_STEPS = 1200  # diffrax's memory for checkpoints grows with it
LAYERS = 4

Arrays = dict[str, jax.Array]


def prepare(given: Given, batched: bool, controller: diffrax.PIDController, checkpoints: int | None) -> Pass:
    def array(name: str) -> Any:
        return given[name].detach().numpy()

    inflow, settings, flows, unit = (
        array("inflow"),
        array("settings"),
        array("flows"),
        array("state_unit").item(),
    )
    rows, phases = inflow.shape
    w = np.zeros((rows, phases, phases))
    np.add.at(w, (slice(None), array("sources").astype(int), array("targets").astype(int)), array("entries"))
    begins, ends, inverse_processors, z = array("queues").T
    members = ((np.arange(phases)[:, None] >= begins) & (np.arange(phases)[:, None] < ends)).astype(float)
    measured = array("measured")
    classes = np.eye(measured.shape[1])[array("class_of_phase").astype(int)]
    names = [f"network.{layer}.{kind}" for layer in range(LAYERS) for kind in ("weight", "bias")]
    start = {name: jnp.asarray(array(name)) for name in names}

    def field(_: Any, x: jax.Array, args: Any) -> jax.Array:
        layers, w, inflow, bias = args
        load = jnp.maximum(x @ members * inverse_processors, 1e-12)
        theta = x * (1 + ((1 + load**z) ** (-1 / z) - 1) @ members.T)
        y = x @ layers[0] + bias
        for weight, offset in layers[1:]:
            y = jax.nn.elu(y) @ weight + offset
        return jnp.asarray((theta[..., None] * w).sum(-2) + inflow + y)

    def solve(layers: Any, w: jax.Array, inflow: jax.Array, bias: jax.Array) -> Any:
        return diffrax.diffeqsolve(
            diffrax.ODETerm(field),
            diffrax.Dopri5(),
            t0=0,
            t1=2,
            dt0=None,
            y0=jnp.zeros_like(inflow),
            args=(layers, w, inflow, bias),
            stepsize_controller=controller,
            adjoint=diffrax.RecursiveCheckpointAdjoint(checkpoints),
            max_steps=MAX_STEPS,
        ).ys[0]

    # What does not depend on the state is taken out of the solve, as tailgrad does.
    def loss(parameters: Arrays) -> jax.Array:
        (first, bias), *middle, (last, offset) = (
            (parameters[f"network.{layer}.weight"], parameters[f"network.{layer}.bias"])
            for layer in range(LAYERS)
        )
        layers = (first[:phases] / unit, *middle, (last @ flows, offset @ flows))
        solve_all = solve if batched else jax.vmap(solve, in_axes=(None, 0, 0, 0))
        x = solve_all(layers, jnp.asarray(w), jnp.asarray(inflow), settings @ first[phases:] + bias)
        return jnp.sum((x @ classes - measured) ** 2)

    gradient = jax.jit(jax.value_and_grad(loss))

    def results(found: Any) -> dict[str, torch.Tensor]:
        value, gradients = found
        return {name: torch.from_numpy(np.array(x)) for name, x in {"out": value, **gradients}.items()}

    return Pass(lambda: jax.block_until_ready(gradient(start)), results)


def worst_row(error: jax.Array) -> jax.Array:
    return jnp.sqrt(jnp.mean(error**2, axis=-1).max())


INTEGRAL = diffrax.PIDController(rtol=1e-3, atol=1e-6)
# tailgrad's rule, under which fewer steps are rejected
PROPORTIONAL = diffrax.PIDController(rtol=1e-3, atol=1e-6, pcoeff=0.2, icoeff=0.65, norm=worst_row)

WAYS = [
    Way(name, partial(prepare, batched=batched, controller=controller, checkpoints=checkpoints), ["cpu"])
    for name, batched, controller, checkpoints in [
        ("diffrax jit, vmap", False, INTEGRAL, None),
        ("diffrax jit, vmap, PI control, every step kept", False, PROPORTIONAL, MAX_STEPS),
        ("diffrax jit, one system, PI control, every step kept", True, PROPORTIONAL, MAX_STEPS),
    ]
]
