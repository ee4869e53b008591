"""The same step, on a batch in which each request has its own copy of its API's graphs."""

from peers import training_step

GRADIENT_TOLERANCE = training_step.GRADIENT_TOLERANCE
WAYS = training_step.WAYS
