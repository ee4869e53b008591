#pragma once

#include <string>

#include "ode/fluid/network.h"

namespace tailgrad::fluid {

// The weights as commands of HAProxy's runtime API ("haproxy"), as upstream blocks ("nginx") or as
// VirtualServices ("istio"). It fails on a name that would not stay a name there.
std::string balancer_config(const Network& network, std::span<const int> weights, std::string_view format);

}  // namespace tailgrad::fluid
