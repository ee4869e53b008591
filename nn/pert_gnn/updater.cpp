#include "nn/pert_gnn/updater.h"

#include <algorithm>
#include <ranges>

#include "graph/numbering.h"

namespace tailgrad::pert {
namespace {

constexpr double kLongestGradient = 1;

template <Real T>
void scale_values(Device device, int64_t size, T* values, double factor) {
  run(device,
      Map<T>{Formula::multiply, flat(size), {values}, {values}, {.constant = static_cast<T>(factor)}});
}

template <Real T>
void blend_values(Device device, int64_t size, T* mean, const T* values, double share) {
  scale_values(device, size, mean, 1 - share);
  run(device,
      Map<T>{Formula::multiply, flat(size), {mean, true}, {values}, {.constant = static_cast<T>(share)}});
}

std::vector<Tensor> parameters_but(const Network& network, const NameTables& tables) {
  std::vector<Tensor> others = network.parameters().list();
  with_type(network.parameters().options().dtype, [&]<class T>(T) {
    for (const auto* kind : {&tables.by_operation, &tables.by_service}) {
      for (const Tensor* table : *kind)
        std::erase_if(others, [&](const Tensor& other) { return other.data<T>() == table->data<T>(); });
    }
  });
  return others;
}

}  // namespace

void Updater::AveragingAdam::add_to_mean(double share) {
  with_type(pack_.options().dtype, [&]<class T>(T) {
    blend_values<T>(pack_.options().device, pack_.size(), mean_.values<T>(), pack_.values<T>(), share);
  });
}

Updater::Updater(const Network& network, Network mean, const Schema& schema, const Settings& settings,
                 const AdamSettings& adam)
    : schema_(schema), stepping_(network), service_rows_(service_rows(schema.catalog)) {
  const bool by_rows = std::ssize(schema.catalog.operations) > settings.dense_rows;
  const NameTables tables = by_rows ? stepping_.name_tables() : NameTables();
  const NameTables means = by_rows ? mean.name_tables() : NameTables();
  optimizers_.push_back(&adam_.emplace(parameters_but(stepping_, tables), parameters_but(mean, means), adam));
  AdamSettings without_decay = adam;
  without_decay.weight_decay = 0;
  for (const auto kind : {&NameTables::by_operation, &NameTables::by_service}) {
    for (const auto [table, its_mean] : std::views::zip(tables.*kind, means.*kind)) {
      optimizers_.push_back(
          &tables_.emplace_back(table, *its_mean, kind == &NameTables::by_service, without_decay).adam);
    }
  }
}

Index Updater::choose_rows(std::span<const Part> parts, std::span<const Topology> topologies) {
  // The unknown operation is first, so 0 marks any other as not chosen yet.
  std::vector<int32_t> operations = {embedding_row(kUnknown)};
  std::vector<int32_t> places(service_rows_.size());
  for (const auto& [kind, topology] : std::views::enumerate(topologies)) {
    const std::vector<CallTree>& trees = schema_.trees(topology.kind);
    std::vector<bool> seen(trees.size() + 1);
    seen.back() = true;  // The unknown API's graph.
    for (const Part& part : parts) {
      for (const int32_t variant : part.mixtures[kind].variants) {
        if (seen[variant]) continue;
        seen[variant] = true;
        for (const Call& call : trees[variant]) {
          int32_t& place = places[embedding_row(call.operation)];
          if (place > 0) continue;
          place = static_cast<int32_t>(operations.size());
          operations.push_back(embedding_row(call.operation));
        }
      }
    }
  }
  std::vector<int32_t> services;
  std::vector<int32_t> service_places;
  Numbering numbers;
  numbers.clear(operations.size());
  for (const int32_t operation : operations) {
    const auto [number, is_new] = numbers.add(scramble(service_rows_[operation]));
    if (is_new) services.push_back(service_rows_[operation]);
    service_places.push_back(number);
  }

  const Device device = tables_[0].weights.device();
  const Index operation_rows(operations, std::ssize(places), device);
  const Index service_rows(services, std::ssize(schema_.catalog.services) + 1, device);
  for (Table& table : tables_)
    *table.in_network = table.adam.use(table.by_service ? service_rows : operation_rows);
  for (Index* index : stepping_.name_tables().services_of_operations)
    *index = Index(service_places, std::ssize(services), device);
  return {places, std::ssize(operations), device};
}

void Updater::step(double share) {
  Optimizer::clip_gradients(optimizers_, kLongestGradient);
  adam_->step();
  adam_->add_to_mean(share);
  for (Table& table : tables_) table.adam.step();
  undecayed_ *= 1 - adam_->settings.learning_rate * adam_->settings.weight_decay;
  unaveraged_ *= 1 - share;
}

void Updater::catch_up() {
  for (const Table& table : tables_) {
    const Tensor& weights = table.weights;
    with_type(weights.dtype(), [&]<class T>(T) {
      scale_values(weights.device(), weights.size(), weights.mutable_data<T>(), undecayed_);
      blend_values(weights.device(), weights.size(), table.mean.mutable_data<T>(), weights.data<T>(),
                   1 - unaveraged_);
    });
  }
  undecayed_ = unaveraged_ = 1;
}

NamedTensors Updater::state() const {
  NamedTensors state = adam_->state();
  for (const auto& [number, table] : std::views::enumerate(tables_))
    state.merge(with_prefix(fmt::format("table{}.", number), table.adam.state()));
  return state;
}

}  // namespace tailgrad::pert
