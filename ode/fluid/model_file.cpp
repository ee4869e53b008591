#include "nn/model_file.h"

#include <nlohmann/json.hpp>

#include "ode/fluid/model.h"

namespace tailgrad::fluid {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Phase, entry, onward, exit)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Queue, name, processors, smoothing, share, host, subset)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(JobClass, name, queue, service, awaited)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Branch, job_class, share, affinity)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Route, from, probability, branches, forks)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Group, name, first, size)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Setting, rate, shares)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Network, queues, classes, routes, groups, base)

namespace {

using nlohmann::json;

constexpr ModelFormat kFormat{"tailgrad fluid model", 1};

std::unique_ptr<Model> model_in(const std::string& description, Device device) {
  const json parsed = json::parse(description);
  auto network = parsed.at("network").get<Network>();
  network.check();
  auto model = std::make_unique<Model>(std::move(network),
                                       variant_named(parsed.at("variant").get<std::string>()), 0, device);
  parsed.at("seen").get_to(model->seen);
  parsed.at("p95_error").get_to(model->p95_error);
  const auto fits = [&](const Setting& setting) {
    return setting.shares.size() == model->network().base.shares.size();
  };
  require(!model->seen.empty() && std::ranges::all_of(model->seen, fits),
          "its recordings do not match its replicas");
  return model;
}

}  // namespace

void save(const Model& model, const std::filesystem::path& path) {
  const json description = {{"variant", name_of(model.ude.variant())},
                            {"network", model.network()},
                            {"seen", model.seen},
                            {"p95_error", model.p95_error}};
  save_model(path, kFormat,
             {model.parameters.named(),
              {{"model", description.dump(-1, ' ', false, json::error_handler_t::replace)}}});
}

std::unique_ptr<Model> load(const std::filesystem::path& path, Device device) {
  TensorFile file = load_model(path, kFormat);
  std::unique_ptr<Model> model;
  try {
    model = model_in(file.metadata["model"], device);
  } catch (const std::exception& error) {
    fail("{}: the model is damaged: {}", path.string(), error.what());
  }
  model->parameters.assign(file.tensors, path.string());
  return model;
}

}  // namespace tailgrad::fluid
