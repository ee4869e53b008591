#!/usr/bin/env bash
# Usage: check [RESULTS.md [STEP...]]
# The GPU bundle's one command. It adds each step's outcome to the results file as it goes, carries on past a
# failure, and exits with 1 unless every step passed. Steps: tests memcheck racecheck training race.
set -uo pipefail
results=$(realpath "${1:-gpu-results.md}")
steps=("${@:2}")
[[ ${#steps[@]} -gt 0 ]] || steps=(tests memcheck racecheck training race)
cd "$(dirname "$0")" || exit
PATH=$PATH:/usr/local/cuda/bin
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

say() { printf '%s\n' "$@" | tee -a "$results"; }

# A test that was skipped for want of a card has not passed.
card_tests() {
  local filter=$1
  timeout 150 "${@:2}" bin/card_test --gtest_brief=1 --gtest_filter="$filter" 2>&1 | tee "$work/tests" &&
    ! grep -q -i skipped "$work/tests"
}

sanitize() { card_tests 'OnCard.Small*' compute-sanitizer --tool "$1" --error-exitcode 1 --kernel-name kns=tailgrad; }

step_tests() { card_tests 'OnCard.*'; }
step_memcheck() { sanitize memcheck; }
step_racecheck() { sanitize racecheck; }

# Each model is scored on the other device.
step_training() {
  local data=("$work/data/traces" --metrics "$work/data/metrics")
  bin/tailgrad simulate small-social-network -o "$work/data" &&
    bin/tailgrad train "${data[@]}" -o "$work/cpu.model" --epochs 3 --device cpu &&
    bin/tailgrad train "${data[@]}" -o "$work/cuda.model" --epochs 3 --device cuda &&
    bin/tailgrad evaluate "$work/cpu.model" "${data[@]}" --device cuda &&
    bin/tailgrad evaluate "$work/cuda.model" "${data[@]}" --device cpu
}

step_race() { python3 bench/race.py --device cuda --bench bin/tailgrad_bench; }

say "# tailgrad on a GPU" "" "$(date -u +%F), $(nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>&1)"
failed=()
for step in "${steps[@]}"; do
  say "" "## $step" "" '```'
  began=$SECONDS
  outcome=passed
  "step_$step" 2>&1 | tee -a "$results" || { outcome=FAILED && failed+=("$step"); }
  say '```' "" "$step: $outcome after $((SECONDS - began)) s"
done
if [[ ${#failed[@]} -gt 0 ]]; then
  say "" "Failed: ${failed[*]}"
  exit 1
fi
say "" "All steps passed in $SECONDS s."
