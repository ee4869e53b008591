#include "nn/pert_gnn/checkpoint.h"

#include <bit>
#include <nlohmann/json.hpp>

#include "graph/numbering.h"
#include "nn/model_file.h"

namespace tailgrad::pert {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Exchanges, steps, bytes, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Epoch, training_loss, validation_loss, seconds, exchanges)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Checkpoint, fingerprint, epochs, best_epoch, refit_epochs)

namespace {

constexpr ModelFormat kCheckpointFormat{"tailgrad training checkpoint", 1};

}  // namespace

uint64_t fingerprint_of(const Traces& traces, const Metrics& metrics, const Settings& settings) {
  const Catalog& catalog = traces.catalog;
  uint64_t hash = hash_text(
      serialize(settings), hash_text(serialize(Catalog{catalog.services, catalog.operations, catalog.apis})));
  for (const auto* trees : {&catalog.span_variants, &catalog.pert_variants}) {
    for (const CallTree& tree : *trees) {
      uint64_t sum = 0;  // No term waits for another.
      for (uint64_t place = 0; const auto& [operation, parent, sent, returned, detached] : tree)
        sum += mix_keys(++place, operation, parent, sent, 2 * returned + (detached ? 1 : 0));
      hash = mix_keys(hash, sum);
    }
  }
  for (const Request& request : traces.requests) {
    hash = mix_keys(hash, request.start_us, request.latency_us, request.api, request.span_variant,
                    request.pert_variant, std::bit_cast<uint32_t>(request.weight), request.drawn_operation,
                    std::bit_cast<uint32_t>(request.drawn_own_ms));
  }
  for (const auto& [service, by_feature] : metrics.by_service()) {
    for (const auto& [feature, series] : by_feature) {
      uint64_t sum = 0;
      for (const auto& [time_us, value] : series.changes())
        sum += mix_keys(time_us, std::bit_cast<uint64_t>(value));
      hash = mix_keys(hash_text(feature, hash_text(service, hash)), sum);
    }
  }
  return hash;
}

void save(const std::filesystem::path& path, const Checkpoint& checkpoint) {
  TensorFile file{with_prefix("best.", checkpoint.best), {{"progress", nlohmann::json(checkpoint).dump()}}};
  file.tensors.merge(with_prefix("trainer.", checkpoint.trainer));
  save_model(path, kCheckpointFormat, std::move(file));
}

Checkpoint load_checkpoint(const std::filesystem::path& path) try {
  TensorFile file = load_model(path, kCheckpointFormat);
  Checkpoint checkpoint = nlohmann::json::parse(file.metadata["progress"]);
  require(checkpoint.best_epoch > 0 && checkpoint.best_epoch <= std::ssize(checkpoint.epochs) &&
              checkpoint.refit_epochs >= 0 && checkpoint.refit_epochs <= checkpoint.best_epoch,
          "{}: the file is damaged: its epochs do not add up", path.string());
  checkpoint.best = without_prefix("best.", file.tensors);
  checkpoint.trainer = without_prefix("trainer.", file.tensors);
  return checkpoint;
} catch (const nlohmann::json::exception&) {
  fail("{}: the file is damaged: its metadata cannot be read", path.string());
}

}  // namespace tailgrad::pert
