"""With edge attention as the encoder, which is what the authors' code has."""

from peers import training_step

GRADIENT_TOLERANCE = training_step.GRADIENT_TOLERANCE
WAYS = training_step.WAYS
