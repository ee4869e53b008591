#pragma once

#include <array>
#include <mutex>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "graph/call_rows.h"
#include "graph/span_table.h"

namespace tailgrad {

// Spans that wait in a temporary file, dealt to parts by their trace ids. So a part holds whole traces,
// however far apart their rows were read. The file has no name, and goes with the process.
class Spill {
 public:
  static constexpr int kParts = 1024;

  // Leaves both without spans or rows. Any thread may call it.
  void take(SpanTable& table, CallRows& calls);
  bool empty() const { return !file_; }

  std::string part(int number) const;
  // Adds the contents of a part, which may be another process's.
  static void restore(std::string_view part, SpanTable& table, CallRows& calls);

 private:
  struct Chunk {
    int64_t offset, size;
  };

  void append(int part, std::string_view bytes);

  std::mutex mutex_;
  std::string folder_;
  Descriptor file_;
  int64_t size_ = 0;
  std::array<std::vector<Chunk>, kParts> chunks_;
};

}  // namespace tailgrad
