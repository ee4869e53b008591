#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tailgrad::bench {

struct Flags {
  int graphs = 256;
  int fewest_spans = 4;
  int most_spans = 50;
  int width = 64;
  int heads = 4;
  int sequences = 256;
  int times = 4096;

  // Other graphs, in place of random call trees.
  std::vector<std::string> traces;
  std::string edge_file;
  int power_law_nodes = 0;

  uint64_t seed = 0;
  int threads = 0;
  bool at_most_avx2 = false;
  std::string dump_folder;

  // Such a graph is too large for attention over all pairs.
  bool has_one_large_graph() const { return power_law_nodes > 0 || !edge_file.empty(); }
};

// Reads these flags and Google Benchmark's. Returns an exit status if the program should end.
std::optional<int> parse_flags(int argc, char** argv, Flags& flags);

}  // namespace tailgrad::bench
