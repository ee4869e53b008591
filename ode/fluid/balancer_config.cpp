#include "ode/fluid/balancer_config.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"

namespace tailgrad::fluid {
namespace {

std::string checked(const std::string& name) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_' || letter == ':';
  };
  require(!name.empty() && std::ranges::all_of(name, is_plain),
          "the name '{:.80}' cannot stand in a load balancer's configuration: leave out --format", name);
  return name;
}

std::string istio_route(const Queue& replica, int weight) {
  const std::string subset =
      replica.subset.empty() ? "" : fmt::format("        subset: \"{}\"\n", checked(replica.subset));
  return fmt::format("    - destination:\n        host: \"{}\"\n{}      weight: {}\n", checked(replica.host),
                     subset, weight);
}

}  // namespace

std::string balancer_config(const Network& network, std::span<const int> weights, std::string_view format) {
  const std::vector<int32_t> replicas = network.replicas();
  std::string text;
  for (const Group& group : network.groups) {
    std::string lines;
    for (int32_t i = group.first; i < group.first + group.size; ++i) {
      const Queue& replica = network.queues[replicas[i]];
      if (format == "istio") {
        lines += istio_route(replica, weights[i]);
      } else if (format == "nginx") {  // It takes no weight of 0.
        lines += fmt::format("    server {} {};\n", checked(replica.name),
                             weights[i] > 0 ? fmt::format("weight={}", weights[i]) : "down");
      } else {
        lines += fmt::format("set weight {}/{} {}\n", checked(group.name), checked(replica.name), weights[i]);
      }
    }
    if (format == "istio") {
      text += fmt::format(
          "---\napiVersion: networking.istio.io/v1beta1\nkind: VirtualService\nmetadata:\n  name: \"{0}\"\n"
          "spec:\n  hosts:\n  - \"{0}\"\n  http:\n  - route:\n{1}",
          checked(group.name), lines);
    } else {
      text += format == "nginx"
                  ? fmt::format("upstream {} {{\n    random;\n{}}}\n", checked(group.name), lines)
                  : lines;
    }
  }
  return text;
}

}  // namespace tailgrad::fluid
