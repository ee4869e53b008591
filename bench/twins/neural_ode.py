from collections.abc import Callable
from functools import partial
from typing import Any

import diffrax
import jax
import jax.numpy as jnp
from jax.example_libraries.optimizers import adam

MAX_STEPS = 64  # diffrax's memory for checkpoints grows with it


def trajectory(field: Callable[[jax.Array], jax.Array]) -> Any:
    times = 0.2 * jnp.arange(1, 21)
    return diffrax.diffeqsolve(
        diffrax.ODETerm(lambda _t, y, _args: field(y)),
        diffrax.Dopri5(),
        t0=0,
        t1=times[-1],
        dt0=None,
        y0=jnp.array([1.0, 0.0]),
        saveat=diffrax.SaveAt(ts=times),
        stepsize_controller=diffrax.PIDController(rtol=1e-4, atol=1e-6),
        adjoint=diffrax.RecursiveCheckpointAdjoint(MAX_STEPS),
        max_steps=MAX_STEPS,
    ).ys


def prepare() -> Callable[[], float]:
    """The whole training is one compiled loop."""
    observed = trajectory(lambda y: y @ jnp.array([[-0.1, 1], [-1, -0.1]]))
    shapes = [((2, 32), 2), ((32,), 2), ((32, 2), 32), ((2,), 32)]
    first = [
        jax.random.uniform(jax.random.key(number), shape, minval=-1) * inputs**-0.5
        for number, (shape, inputs) in enumerate(shapes)
    ]
    start, update, parameters_of = adam(0.02)

    def loss(parameters: Any) -> jax.Array:
        hidden, hidden_bias, out, out_bias = parameters
        predicted = trajectory(lambda y: jnp.tanh(y @ hidden + hidden_bias) @ out + out_bias)
        return jnp.mean((predicted - observed) ** 2)

    def step(state: Any, number: jax.Array) -> tuple[Any, jax.Array]:
        value, gradients = jax.value_and_grad(loss)(parameters_of(state))
        return update(number, gradients, state), value

    train = jax.jit(partial(jax.lax.scan, step, xs=jnp.arange(301)))
    return lambda: float(train(start(first))[1][-1])


TWINS = {"diffrax jit": prepare}
