"""The library's examples in PyG and diffrax. Each `prepare` does what need not be timed, and returns the
training, whose result is the last figure that the example prints. Only the random draws differ."""
