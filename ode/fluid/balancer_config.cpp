#include "ode/fluid/balancer_config.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"

namespace tailgrad::fluid {
namespace {

std::string istio_route(const Queue& replica, int weight) {
  const std::string subset =
      replica.subset.empty() ? "" : fmt::format("        subset: \"{}\"\n", plain_name(replica.subset));
  return fmt::format("    - destination:\n        host: \"{}\"\n{}      weight: {}\n",
                     plain_name(replica.host), subset, weight);
}

}  // namespace

std::string plain_name(std::string_view name) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_' || letter == ':';
  };
  require(!name.empty() && std::ranges::all_of(name, is_plain),
          "the name '{:.80}' cannot stand in a load balancer's commands or configuration", name);
  return std::string(name);
}

std::string set_weight_command(std::string_view backend, std::string_view server, int weight) {
  return fmt::format("set weight {}/{} {}", plain_name(backend), plain_name(server), weight);
}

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
        lines += fmt::format("    server {} {};\n", plain_name(replica.name),
                             weights[i] > 0 ? fmt::format("weight={}", weights[i]) : "down");
      } else {
        // A server's name has its backend's before it where two backends share it.
        const bool is_qualified = replica.name == group.name + '.' + replica.subset;
        lines +=
            set_weight_command(group.name, is_qualified ? replica.subset : replica.name, weights[i]) + '\n';
      }
    }
    if (format == "istio") {
      text += fmt::format(
          "---\napiVersion: networking.istio.io/v1beta1\nkind: VirtualService\nmetadata:\n  name: \"{0}\"\n"
          "spec:\n  hosts:\n  - \"{0}\"\n  http:\n  - route:\n{1}",
          plain_name(group.name), lines);
    } else {
      text += format == "nginx"
                  ? fmt::format("upstream {} {{\n    random;\n{}}}\n", plain_name(group.name), lines)
                  : lines;
    }
  }
  return text;
}

}  // namespace tailgrad::fluid
