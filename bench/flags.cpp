#include "bench/flags.h"

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <CLI/CLI.hpp>

namespace tailgrad::bench {
namespace {

constexpr int kBadUsage = 2;

CLI::Validator up_to(int most) { return CLI::Range(1, most).description(""); }

void describe(CLI::App& app, Flags& flags, std::vector<int>& spans) {
  app.option_defaults()->always_capture_default();
  app.add_option("--graphs", flags.graphs, "PERT graphs in the batch")->check(up_to(1 << 20));
  app.add_option("--spans", spans, "Spans of each random call tree, as FEWEST:MOST or one number")
      ->delimiter(':')
      ->expected(1, 2)
      ->default_str("4:50")
      ->check(up_to(1 << 20));
  app.add_option("--width", flags.width, "Features of a node, and the width of lstm and time2vec")
      ->check(up_to(4096));
  app.add_option("--heads", flags.heads, "Attention heads")->check(up_to(4096));
  app.add_option("--sequences", flags.sequences, "The batch of lstm")->check(up_to(1 << 20));
  app.add_option("--times", flags.times, "The batch of time2vec")->check(up_to(1 << 26));

  auto* traces =
      app.add_option("--traces", flags.traces, "Take the graphs of the first requests in these traces");
  auto* edges = app.add_option("--edges", flags.edge_file,
                               "Take one graph from lines of 'SOURCE TARGET' (sparse ops only)");
  auto* power_law = app.add_option("--power-law", flags.power_law_nodes,
                                   "Take one power-law graph of this many nodes (sparse ops only)");
  traces->default_str("")->excludes(edges, power_law);
  power_law->default_str("")->check(up_to(1 << 26))->excludes(edges);

  app.add_option("--seed", flags.seed, "Seed of the graphs and the inputs");
  app.add_option("--threads", flags.threads, "Threads to use (default: one a core)")
      ->default_str("")
      ->check(CLI::Range(0, 1024).description(""));
  app.add_flag("--avx2", flags.at_most_avx2, "Leave AVX-512 unused");
  app.add_option("--dump", flags.dump_folder, "Time nothing, and write each row's inputs and results here");
  app.footer(
      "Google Benchmark's flags work too, such as --benchmark_filter=lstm/cpu, --benchmark_format=json\n"
      "and --benchmark_list_tests.");
}

}  // namespace

std::optional<int> parse_flags(int argc, char** argv, Flags& flags) {
  std::vector<char*> googles{argv[0]};
  std::vector<char*> ours{argv[0]};
  for (int i = 1; i < argc; ++i) {
    (std::string_view(argv[i]).starts_with("--benchmark_") ? googles : ours).push_back(argv[i]);
  }
  auto unread = static_cast<int>(googles.size());
  benchmark::Initialize(&unread, googles.data());
  if (benchmark::ReportUnrecognizedArguments(unread, googles.data())) return kBadUsage;

  CLI::App app("Times one forward and backward pass of tailgrad's ops.", "tailgrad_bench");
  std::vector<int> spans{flags.fewest_spans, flags.most_spans};
  describe(app, flags, spans);
  try {
    app.parse(static_cast<int>(ours.size()), ours.data());
    if (spans.front() > spans.back()) throw CLI::ValidationError("--spans", "the fewest must come first");
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    fmt::print(stderr, "tailgrad_bench: {} (see 'tailgrad_bench --help')\n", error.what());
    return kBadUsage;
  }
  flags.fewest_spans = spans.front();
  flags.most_spans = spans.back();
  return std::nullopt;
}

}  // namespace tailgrad::bench
