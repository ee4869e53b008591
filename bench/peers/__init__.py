"""The same work in PyTorch and PyG. The module named after a row of tailgrad_bench lists its WAYS."""
