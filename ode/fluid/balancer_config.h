#pragma once

#include <string>

#include "ode/fluid/network.h"

namespace tailgrad::fluid {

// The name, if it has only the letters that HAProxy allows in one. So it can never end a command or a string.
std::string plain_name(std::string_view name);

std::string set_weight_command(std::string_view backend, std::string_view server, int weight);

// The weights as commands of HAProxy's runtime API ("haproxy"), as upstream blocks ("nginx") or as
// VirtualServices ("istio"). It fails on a name that would not stay a name there.
std::string balancer_config(const Network& network, std::span<const int> weights, std::string_view format);

}  // namespace tailgrad::fluid
