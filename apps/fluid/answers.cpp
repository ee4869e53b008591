#include "apps/fluid/answers.h"

#include <nlohmann/json.hpp>
#include <ranges>

#include "apps/printing.h"

namespace tailgrad {

nlohmann::ordered_json by_replica(const fluid::Network& network, std::span<const double> values) {
  auto object = nlohmann::ordered_json::object();
  for (const int32_t queue : network.replicas())
    object[network.queues[queue].name] = values[network.queues[queue].share];
  return object;
}

nlohmann::ordered_json by_queue(const fluid::Network& network, std::span<const double> values) {
  auto object = nlohmann::ordered_json::object();
  for (size_t queue = 0; queue < values.size(); ++queue) object[network.queues[queue].name] = values[queue];
  return object;
}

std::string percentile_name(double level) { return fmt::format("p{:.4g}", 100 * level); }

std::vector<std::string> warn_of_extrapolation(const fluid::Model& model, const fluid::Setting& setting) {
  std::vector<std::string> notes = model.extrapolations(setting);
  constexpr size_t kMostWarnings = 6;
  for (const std::string& note : notes | std::views::take(kMostWarnings)) warn(note);
  if (notes.size() > kMostWarnings)
    warn(fmt::format("and {} more like these, which --json lists", notes.size() - kMostWarnings));
  return notes;
}

}  // namespace tailgrad
