#include "nn/pert_gnn/checkpoint.h"

#include <bit>
#include <nlohmann/json.hpp>

#include "nn/model_file.h"

namespace tailgrad::pert {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Epoch, training_loss, validation_loss, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Checkpoint, fingerprint, epochs, best_epoch, refit_epochs)

namespace {

constexpr ModelFormat kCheckpointFormat{"tailgrad training checkpoint", 1};

uint64_t with_text(uint64_t hash, std::string_view text) {
  for (const unsigned char byte : text) hash = mix_keys(hash, byte);
  return mix_keys(hash, text.size());
}

}  // namespace

uint64_t fingerprint_of(const Traces& traces, const Metrics& metrics, const Settings& settings) {
  uint64_t hash = with_text(with_text(0, serialize(settings)), serialize(traces.catalog));
  for (const Request& request : traces.requests) {
    hash = mix_keys(hash, request.start_us, request.latency_us, request.api, request.span_variant,
                    request.pert_variant, std::bit_cast<uint32_t>(request.weight), request.drawn_operation,
                    std::bit_cast<uint32_t>(request.drawn_own_ms));
  }
  for (const auto& [service, by_feature] : metrics.by_service()) {
    for (const auto& [feature, series] : by_feature) {
      hash = with_text(with_text(hash, service), feature);
      for (const auto& [time_us, value] : series.changes())
        hash = mix_keys(hash, time_us, std::bit_cast<uint64_t>(value));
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
