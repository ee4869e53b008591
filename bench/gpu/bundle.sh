#!/usr/bin/env bash
# Packs build/tailgrad-gpu.tar.gz: all that check.sh needs on a machine with a GPU and no network.
set -euo pipefail
cd "$(dirname "$0")/../.."

programs=(tailgrad tailgrad_bench card_test)
cmake --preset release -DTAILGRAD_CUDA=ON -DTAILGRAD_TESTS=ON -DTAILGRAD_BENCH=ON >/dev/null
if [[ ! -d build/kernels/cuda/CMakeFiles/tailgrad_cuda_kernels.dir ]]; then
  echo "gpu-bundle: nvcc was not found, so this build has no CUDA kernels" >&2
  exit 1
fi
cmake --build build --target "${programs[@]}"

bundle=build/tailgrad-gpu
rm -rf $bundle
mkdir -p $bundle/{bin,lib,libexec}
for program in "${programs[@]}"; do
  strip -o "$bundle/libexec/$program" "build/bin/$program"
  # A wrapper, so that Python and NVIDIA's tools keep their own libraries.
  cat >"$bundle/bin/$program" <<'WRAPPER'
#!/bin/sh
here=$(dirname "$0")/..
LD_LIBRARY_PATH=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} exec "$here/libexec/$(basename "$0")" "$@"
WRAPPER
  chmod +x "$bundle/bin/$program"
done
# The C library must be the machine's own, as its loader is. Its C++ library may be too old.
ldd $bundle/libexec/* | awk '$3 ~ /^\// && $1 !~ /^lib(c|m|dl|rt|pthread)\.so/ {print $3}' | sort -u |
  xargs cp -t $bundle/lib
strip --strip-unneeded $bundle/lib/*
find bench -name '*.py' -exec cp --parents -t $bundle {} +
cp build/report.html $bundle
cp bench/gpu/check.sh $bundle/check
tar -C build -czf $bundle.tar.gz tailgrad-gpu
echo "Wrote $bundle.tar.gz ($(du -m $bundle.tar.gz | cut -f1) MB). On the GPU machine:"
echo "  tar xf tailgrad-gpu.tar.gz && tailgrad-gpu/check"
