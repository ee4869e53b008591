#pragma once

#include <string>

#include "ode/fluid/network.h"

namespace tailgrad::fluid {

// For HAProxy's runtime API. It has no quotes, so what HAProxy allows in no name is written as %XX.
std::string set_weight_command(std::string_view backend, std::string_view server, int weight);

// The weights as such commands ("haproxy"), as upstream blocks ("nginx") or as VirtualServices ("istio").
// Whatever a name holds, it stays one word or string.
std::string balancer_config(const Network& network, std::span<const int> weights, std::string_view format);

}  // namespace tailgrad::fluid
