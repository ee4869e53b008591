#include "graph/spill.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "graph/buckets.h"
#include "graph/bytes.h"

namespace tailgrad {
namespace {

enum class Spilled : uint8_t { kRun, kCallRow };

// By the key's high bits, since a Numbering places it by its low ones.
template <class Item>
Buckets runs_by_part(const TraceRuns<Item>& all) {
  Buckets parts;
  parts.fill(Spill::kParts, all.runs().size(),
             [&](size_t run) { return static_cast<int32_t>((all.runs()[run].key >> 40) % Spill::kParts); });
  return parts;
}

void check_spill(bool done, const std::string& folder) {
  if (done) return;
  fail("cannot keep spans in {}: {}. Set TMPDIR to a folder with room, or raise --spill-mib", folder,
       last_system_error());
}

}  // namespace

void Spill::append(int part, std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  if (empty()) {
    const char* const chosen = std::getenv("TMPDIR");
    folder_ = chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";  // /tmp is often in memory.
    std::string path = folder_ + "/tailgrad-XXXXXX";
    file_ = Descriptor(::mkostemp(path.data(), O_CLOEXEC));
    check_spill(!empty(), folder_);
    ::unlink(path.c_str());
  }
  chunks_[part].push_back({size_, std::ssize(bytes)});
  while (!bytes.empty()) {
    const ssize_t written = ::pwrite(file_.get(), bytes.data(), bytes.size(), size_);
    check_spill(written > 0, folder_);
    bytes.remove_prefix(written);
    size_ += written;
  }
}

void Spill::take(SpanTable& table, CallRows& calls) {
  const Buckets spans_of_part = runs_by_part(table);
  const Buckets rows_of_part = runs_by_part(calls.rows());
  ByteWriter writer;
  for (int part = 0; part < kParts; ++part) {
    writer.bytes.clear();
    for (const int32_t run : spans_of_part[part]) {
      const auto& [trace_id, spans, probability] = *table.runs()[run].run;
      writer.put(Spilled::kRun, trace_id, spans, probability);
    }
    for (const int32_t run : rows_of_part[part]) {
      const auto& [trace_id, rows, _] = *calls.rows().runs()[run].run;
      for (const CallRows::Row& row : rows) writer.put(Spilled::kCallRow, trace_id, row.rpc_id(), row.call);
    }
    if (!writer.bytes.empty()) append(part, writer.bytes);
  }
  table.forget_spans();
  calls = {};
}

std::string Spill::part(int number) const {
  std::string bytes;
  for (auto [offset, left] : chunks_[number]) {
    bytes.resize(bytes.size() + left);
    while (left > 0) {
      const ssize_t count = ::pread(file_.get(), &bytes[bytes.size() - left], left, offset);
      check_spill(count > 0, folder_);
      offset += count;
      left -= count;
    }
  }
  return bytes;
}

void Spill::restore(std::string_view part, SpanTable& table, CallRows& calls) {
  std::string trace_id, rpc_id;
  std::vector<Span> spans;
  for (ByteReader reader(part); !reader.done();) {
    if (reader.next<Spilled>() == Spilled::kRun) {
      reader.get(trace_id, spans);
      table.add(trace_id, spans);
      table.note_sampling(reader.next<double>());
    } else {
      reader.get(trace_id, rpc_id);
      calls.add(trace_id, rpc_id, reader.next<CallRows::Call>());
    }
  }
}

}  // namespace tailgrad
