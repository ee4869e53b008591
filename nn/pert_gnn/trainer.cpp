#include "nn/pert_gnn/trainer.h"

#include <algorithm>
#include <chrono>

#include "base/threads.h"

namespace tailgrad::pert {
namespace {

constexpr size_t kCatchUpsPerEpoch = 16;
constexpr int64_t kSharesPerThread = 32;

// What a random stream is for.
enum Draw : uint8_t { kShuffle, kStep, kHideApi, kHideMetrics, kHideHistory, kVariants };

bool chance(double probability, uint64_t key) { return Random(key).uniform() < probability; }

// Weight decay is a prior, which enough data should outweigh.
double decay_for(Range range, const Settings& settings) {
  constexpr double kEnoughRequests = 10'000;
  return settings.weight_decay * std::min(1.0, kEnoughRequests / static_cast<double>(range.size()));
}

}  // namespace

Trainer::Trainer(const Network& model, const Dataset& data, Range range, const Schema& schema,
                 const Settings& settings, const Ranks& ranks)
    : data_(data),
      schema_(schema),
      settings_(settings),
      ranks_(ranks),
      topologies_(topologies_of(schema, settings, model.parameters().options())),
      network_(model.copy(schema, settings, model.parameters().options())),
      mean_(model.parameters()),
      updater_(network_, model, schema, settings,
               {.learning_rate = settings.learning_rate, .weight_decay = decay_for(range, settings)}),
      groups_(data.groups(range)) {}

NamedTensors Trainer::state() const {
  NamedTensors state = with_prefix("adam.", updater_.state());
  state.merge(with_prefix("weights.", network_.parameters().named()));
  state.merge(with_prefix("mean.", mean_.named()));
  return state;
}

void Trainer::resume(int epochs, const NamedTensors& saved_state) {
  if (epochs == 0) return;
  assign_all(state(), saved_state, "the checkpoint");
  // Each shuffle starts from the one before.
  while (epoch_ < epochs) updates_ += static_cast<int64_t>(start_epoch());
}

size_t Trainer::start_epoch() {
  Random random(mix_keys(settings_.seed, kShuffle, ++epoch_));
  std::vector<Share> shares;
  int64_t total = 0;
  for (int32_t group = 0; group < std::ssize(groups_); ++group) {
    random.shuffle(groups_[group].requests);
    const int64_t size = std::ssize(groups_[group].requests);
    const int64_t count = (size + settings_.group_share - 1) / settings_.group_share;
    for (int64_t share = 0; share < count; ++share) {
      shares.push_back({group, static_cast<int32_t>(size * share / count),
                        static_cast<int32_t>(size * (share + 1) / count)});
    }
    total += size;
  }
  random.shuffle(shares);
  // Steps of about equal size, so that the last is no noisier than the others.
  const int64_t batch_size = batch_size_for(total, settings_);
  steps_.assign((total + batch_size - 1) / batch_size, {});
  int64_t dealt = 0;
  for (const Share& share : shares) {
    steps_[dealt * std::ssize(steps_) / total].push_back(share);
    dealt += share.end - share.begin;
  }
  std::erase_if(steps_, [](const auto& step) { return step.empty(); });
  exchanges_ = {};
  return steps_left_ = steps_.size();
}

Part Trainer::part_of(const Share& share, uint64_t step_key) const {
  const Group& group = groups_[share.group];
  const uint64_t key = mix_keys(step_key, share.group);
  Part part{.api = chance(settings_.api_dropout, mix_keys(key, kHideApi)) ? schema_.api_count() : group.api,
            .snapshot = chance(settings_.metric_dropout, mix_keys(key, kHideMetrics)) ? Dataset::kNoMetrics
                                                                                      : group.snapshot,
            .key = key};
  for (const Topology& topology : topologies_) {
    part.mixtures.push_back(topology.sample(part.api, mix_keys(key, kVariants, topology.kind)));
  }
  part.requests.reserve(share.end - share.begin);
  for (int32_t place = share.begin; place < share.end; ++place) {
    const int32_t request = group.requests[place];
    part.requests.push_back(
        {request, chance(settings_.history_dropout, mix_keys(key, kHideHistory, request))});
  }
  return part;
}

Step Trainer::plan(size_t step) {
  std::vector<Share>& shares = steps_.at(step);
  std::ranges::stable_sort(shares, {}, &Share::group);
  const uint64_t key = mix_keys(settings_.seed, kStep, epoch_, step);
  std::vector<Part> parts(shares.size());
  parallel_for(std::ssize(shares), kSharesPerThread, [&](int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; ++at) parts[at] = part_of(shares[at], key);
  });
  int64_t size = 0;
  for (const Share& share : shares) size += share.end - share.begin;
  std::optional<Index> rows;
  if (updater_.works_by_rows()) rows = updater_.choose_rows(parts, topologies_);
  return {shard_parts(parts_of_rank(std::move(parts), topologies_, ranks_), topologies_,
                      data_.history().device()),
          size, rows};
}

Tensor Trainer::backward(size_t shards, FunctionRef<Tensor(int)> loss_of_shard) {
  if (shards == 0) return Tensor::zeros({}, data_.history().options());
  if (data_.history().device() == Device::cpu) return tape_.backward(static_cast<int>(shards), loss_of_shard);
  // One thread drives the GPU.
  Tensor loss = tape_.backward(1, loss_of_shard);
  for (int shard = 1; shard < static_cast<int>(shards); ++shard) {
    loss = loss + tape_.backward(1, [&](int /*only*/) { return loss_of_shard(shard); });
  }
  return loss;
}

Tensor Trainer::backward(const Step& step) {
  return backward(step.shards.size(), [&](int shard) {
    Batch batch = upload(step.shards[shard]);
    for (Batch::Graphs& graphs : batch.graphs) {
      if (step.rows) graphs.operations = (*step.rows)[graphs.operations];
    }
    return updater_.network().loss(batch, step.size, settings_.dropout);
  });
}

Tensor Trainer::backward(const Step& step, std::span<const Batch> uploaded) {
  return backward(uploaded.size(),
                  [&](int shard) { return network_.loss(uploaded[shard], step.size, settings_.dropout); });
}

void Trainer::update() {
  if (ranks_.count() > 1) {
    const auto start = std::chrono::steady_clock::now();
    exchanges_.bytes += static_cast<int64_t>(updater_.sum_gradients(ranks_));
    exchanges_.seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    ++exchanges_.steps;
  }
  // At first the mean forgets faster, or it would hold on to the untrained weights.
  const double steps = std::min(settings_.average_epochs * static_cast<double>(steps_.size()),
                                static_cast<double>(++updates_) / 4);
  updater_.step(1 / std::max(steps, 1.0));
  if (--steps_left_ % (1 + steps_.size() / kCatchUpsPerEpoch) == 0) updater_.catch_up();
}

}  // namespace tailgrad::pert
