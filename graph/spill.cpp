#include "graph/spill.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "graph/buckets.h"
#include "graph/fields.h"

namespace tailgrad {
namespace {

enum class Spilled : uint8_t { kRun, kCallRow };

// From the hash's high bits, since a Numbering places it by its low ones.
int32_t spill_part_of(std::string_view trace_id) {
  return static_cast<int32_t>((span_id(trace_id) >> 40) % Spill::kParts);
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
  const std::vector<SpanTable::Run>& runs = table.runs();
  std::vector<int32_t> parts;
  for (const SpanTable::Run& run : runs) parts.push_back(spill_part_of(run.trace_id));
  Buckets runs_of_part;
  runs_of_part.fill(kParts, runs.size(), [&](size_t run) { return parts[run]; });
  parts.clear();
  for (const std::string& trace_id : calls.trace_ids) parts.push_back(spill_part_of(trace_id));
  Buckets rows_of_part;
  rows_of_part.fill(kParts, calls.rows.size(), [&](size_t row) { return parts[calls.rows[row].trace]; });

  ByteWriter writer;
  for (int part = 0; part < kParts; ++part) {
    writer.bytes.clear();
    for (const int32_t run : runs_of_part[part])
      writer.put(Spilled::kRun, runs[run].trace_id, runs[run].spans, runs[run].probability);
    for (const int32_t row : rows_of_part[part])
      writer.put(Spilled::kCallRow, calls.trace_ids[calls.rows[row].trace], calls.rows[row]);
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
  std::string trace_id;
  std::vector<Span> spans;
  for (ByteReader reader(part); !reader.done();) {
    if (reader.next<Spilled>() == Spilled::kRun) {
      reader.get(trace_id, spans);
      for (const Span& span : spans) table.add(trace_id, span);
      table.note_sampling(reader.next<double>());
    } else {
      reader.get(trace_id, calls.rows.emplace_back());
      calls.rows.back().trace = calls.number_of(trace_id);
    }
  }
}

}  // namespace tailgrad
