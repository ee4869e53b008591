#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "base/error.h"

namespace tailgrad::fluid {

// The paper's five (Section 3.2), and one whose network scales each class's speed of service.
enum class Variant : uint8_t { fluid, nn, fluid_nn, fluid_nnfc, fluid_nnmc, fluid_speed };

inline constexpr std::array<std::string_view, 6> kVariantNames{"fluid",      "nn",         "fluid-nn",
                                                               "fluid-nnfc", "fluid-nnmc", "fluid-speed"};

constexpr std::string_view name_of(Variant variant) { return kVariantNames.at(static_cast<size_t>(variant)); }

inline Variant variant_named(std::string_view name) {
  const auto* found = std::ranges::find(kVariantNames, name);
  require(found != kVariantNames.end(), "there is no variant '{}'", name);
  return static_cast<Variant>(found - kVariantNames.begin());
}

}  // namespace tailgrad::fluid
