#include "bench/dump.h"

#include <benchmark/benchmark.h>

#include <regex>

#include "bench/work.h"
#include "kernels/cuda/runtime.h"
#include "nn/safetensors.h"

namespace tailgrad::bench {
namespace {

// Of a larger result, a dump has evenly spaced rows and the sum of all squares.
constexpr int64_t kMostValues = 1 << 21;

void save(const Problem& problem, const std::string& name, TensorFile file) {
  file.metadata.emplace("format_version", "1");
  save_safetensors(std::filesystem::path(problem.flags.dump_folder) / (name + ".safetensors"), file);
}

void add_result(TensorFile& file, const std::string& name, const Tensor& result) {
  const Tape frees_the_squares;
  const NoGrad no_grad;
  const int64_t step = result.size() / kMostValues + 1;
  file.metadata["step/" + name] = std::to_string(step);
  file.tensors["squares/" + name] = sum(result * result).copy();
  if (step == 1) {
    file.tensors["result/" + name] = result.copy();
    return;
  }
  std::vector<int32_t> rows;
  for (int64_t row = 0; row < result.shape()[0]; row += step) rows.push_back(static_cast<int32_t>(row));
  file.tensors["result/" + name] = gather(result, Index(rows, result.shape()[0], result.device())).copy();
}

TensorFile run_once(const Row& row, const Problem& problem, Device device) try {
  if (const auto reason = device == Device::cuda ? cuda::unavailable_reason() : std::nullopt) {
    fail("no usable GPU: {}", *reason);
  }
  Work work(problem, device);
  row.prepare(work);
  TensorFile file{work.inputs};
  if (!work.results) return file;
  work.pass();
  for (const auto& [name, result] : work.results()) add_result(file, name, result);
  return file;
} catch (const Error& error) {
  fmt::print(stderr, "tailgrad_bench: {}/{}: {}\n", row.name, name(device), error.what());
  return {.metadata = {{"error", error.what()}}};
}

}  // namespace

bool dump_rows(const Problem& problem) {
  std::filesystem::create_directories(problem.flags.dump_folder);
  save(problem, "graph",
       {{{"ids/sizes", tensor_of_ids(problem.sizes)},
         {"ids/sources", tensor_of_ids(problem.edges.sources)},
         {"ids/targets", tensor_of_ids(problem.edges.targets)}},
        {{"heads", std::to_string(problem.flags.heads)}}});

  const std::string pattern = benchmark::GetBenchmarkFilter();
  const std::regex filter(pattern.empty() ? "/cpu" : pattern, std::regex::extended);
  bool all_ran = true;
  for (const Row* row : Row::all(problem.flags)) {
    for (const Device device : row->devices()) {
      if (!std::regex_search(fmt::format("{}/{}", row->name, name(device)), filter)) continue;
      const TensorFile file = run_once(*row, problem, device);
      all_ran = all_ran && !file.metadata.contains("error");
      save(problem, fmt::format("{}.{}", row->name, name(device)), file);
    }
  }
  return all_ran;
}

}  // namespace tailgrad::bench
