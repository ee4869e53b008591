#pragma once

#include <span>

#include "graph/traces.h"

namespace tailgrad::pert {

// The two graphs of a trace, each with a mixture and an encoder of its own (Eq. 7).
enum class GraphKind : uint8_t { kSpan, kPert };

constexpr std::string_view name(GraphKind kind) { return kind == GraphKind::kPert ? "pert" : "span"; }

int64_t node_count(GraphKind kind, const CallTree& tree);

// At most `count` variants that stand for all of `mixture`. Those likely enough to be sure of a place keep
// their probabilities, and the rest are sampled at even intervals that start at `phase`, in [0, 1). Over a
// uniform phase, the mean of any sum weighted by the result is the exact sum of Eq. 6.
Mixture sample_mixture(const Mixture& mixture, size_t count, double phase);

// The same, but with the rest chosen so that they call each operation as often as the whole mixture does. A
// fixed subset needs that, since its error does not average out.
Mixture representative_subset(const Mixture& mixture, std::span<const CallTree> trees, size_t count);

// How many variants of the mixture's mean size fit in `nodes`; all of them if they total at most
// `exact_nodes`.
size_t affordable_variants(GraphKind kind, const Mixture& mixture, std::span<const CallTree> trees,
                           int64_t exact_nodes, int64_t nodes);

}  // namespace tailgrad::pert
