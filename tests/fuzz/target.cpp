// For libFuzzer. Input may be refused with an Error, and anything else that goes wrong is a finding.

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "base/error.h"
#include "base/threads.h"
#include "graph/assemble.h"
#include "graph/readers/format.h"
#include "graph/readers/labels.h"
#include "graph/readers/unpack.h"
#include "graph/summary.h"
#include "nn/pert_gnn/model.h"
#include "ode/fluid/model.h"

namespace tailgrad {
namespace {

std::string as_file(std::string_view bytes) {
  static const int file = ::memfd_create("input", 0);
  if (::ftruncate(file, 0) != 0 || ::pwrite(file, bytes.data(), bytes.size(), 0) < 0) std::abort();
  return fmt::format("/proc/self/fd/{}", file);
}

// What read_traces and read_metrics do with a file, without their buffers of several MiB.
void read_text(std::string_view bytes) {
  const std::string padded = std::string(bytes).append(kPadding, '\0');
  const std::string_view text(padded.data(), bytes.size());
  CsvHeader header;
  const Format* format = recognise(text, {}, header);
  if (format == nullptr) return;
  const Piece piece{"cpu.csv", text.substr(format->is_header != nullptr ? header.size : 0), &header};
  const TracedServices services(std::vector<std::string>{"shop", "stock.default"});
  Workspace workspace{.services = &services};
  const bool with_origins = bytes.size() % 2 == 0;
  if (with_origins) workspace.replica_attribute = "";
  format->cut(piece);
  format->read(piece, workspace);

  std::vector<SpanTable> tables;
  tables.push_back(std::move(workspace.spans));
  tables.push_back(link_access_logs({&workspace.access_log, 1}, with_origins));
  Assembler assembler(tables, Ranks::alone());
  assembler.add(whole_traces(tables));
  assembler.add(whole_traces({&workspace.call_rows, 1}));
  summarize_apis(std::move(assembler).finish());
  summarize_metrics(fold_metrics({workspace.metrics}));
}

void unpack(std::string_view bytes) {
  std::atomic<int64_t> bytes_read = 0;
  Unpacker unpacker(as_file(bytes), bytes_read);
  static char block[1 << 16];
  while (unpacker.next_file()) {
    while (unpacker.read(block, sizeof block) > 0) {
    }
  }
}

}  // namespace
}  // namespace tailgrad

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) try {
  using namespace tailgrad;
  static const std::string_view target = std::getenv("TAILGRAD_FUZZ");
  set_thread_count(1);
  if (target == "model") {
    pert::load(as_file({data, size}));
  } else if (target == "fluid-model") {
    fluid::load(as_file({data, size}), Device::cpu);
  } else if (target == "archive") {
    unpack({data, size});
  } else {
    read_text({data, size});
  }
  return 0;
} catch (const tailgrad::Error&) {
  return 0;
}
