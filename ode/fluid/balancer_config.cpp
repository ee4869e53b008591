#include "ode/fluid/balancer_config.h"

#include <fmt/format.h>

#include "base/text.h"

namespace tailgrad::fluid {
namespace {

struct WeightedReplica {
  const Queue* queue;
  int weight;
};
using WeightedGroup = std::span<const WeightedReplica>;

// YAML reads all of these escapes. nginx reads \" \\ \n \r and \t, and takes the others as they stand.
std::string in_quotes(std::string_view name) { return fmt::format("{:?}", name); }

std::string haproxy_commands(const std::string& backend, WeightedGroup replicas) {
  std::string text;
  for (const auto& [queue, weight] : replicas) {
    // A server's name has its backend's before it where two backends share it.
    const bool is_qualified = queue->name == backend + '.' + queue->subset;
    text += set_weight_command(backend, is_qualified ? queue->subset : queue->name, weight) + '\n';
  }
  return text;
}

std::string nginx_upstream(const std::string& upstream, WeightedGroup replicas) {
  const auto word = [](const std::string& name) {
    return percent_encoded(name) == name ? name : in_quotes(name);
  };
  std::string text = fmt::format("upstream {} {{\n    random;\n", word(upstream));
  for (const auto& [queue, weight] : replicas) {
    // It takes no weight of 0.
    text += fmt::format("    server {} {};\n", word(queue->name),
                        weight > 0 ? fmt::format("weight={}", weight) : "down");
  }
  return text + "}\n";
}

std::string istio_service(const std::string& service, WeightedGroup replicas) {
  std::string text = fmt::format(
      "---\napiVersion: networking.istio.io/v1beta1\nkind: VirtualService\nmetadata:\n  name: {0}\n"
      "spec:\n  hosts:\n  - {0}\n  http:\n  - route:\n",
      in_quotes(service));
  for (const auto& [queue, weight] : replicas) {
    text += fmt::format("    - destination:\n        host: {}\n", in_quotes(queue->host));
    if (!queue->subset.empty()) text += fmt::format("        subset: {}\n", in_quotes(queue->subset));
    text += fmt::format("      weight: {}\n", weight);
  }
  return text;
}

}  // namespace

std::string set_weight_command(std::string_view backend, std::string_view server, int weight) {
  return fmt::format("set weight {}/{} {}", percent_encoded(backend), percent_encoded(server), weight);
}

std::string balancer_config(const Network& network, std::span<const int> weights, std::string_view format) {
  const auto write = format == "istio"   ? istio_service
                     : format == "nginx" ? nginx_upstream
                                         : haproxy_commands;
  std::vector<WeightedReplica> replicas;
  for (const int32_t queue : network.replicas())
    replicas.push_back({&network.queues[queue], weights[replicas.size()]});
  std::string text;
  for (const Group& group : network.groups)
    text += write(group.name, std::span(replicas).subspan(group.first, group.size));
  return text;
}

}  // namespace tailgrad::fluid
