#pragma once

#include <filesystem>

#include "ode/fluid/network.h"

// Networks that are given, not extracted: for tests and benchmarks.
namespace tailgrad::fluid {

// From JSON with the paper's matrices `Psi`, `A`, `B` and `P`, and with `classes`, `class_of_phase`,
// `queue_of_phase`, `processors` and `smoothing`. Requests enter at the first class, at 14 a second. A row
// of P that has several entries is a balanced group, whose shares belong to the first queues after the first.
Network read_paper_model(const std::filesystem::path& path);

// The paper's application in size and stiffness, with invented service times.
Network paper_sized_network();

}  // namespace tailgrad::fluid
