#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "graph/readers/format.h"
#include "graph/readers/unpack.h"

namespace tailgrad {

// One thread's current piece, with all that it points to. Reused, so that its bytes stay in cache.
struct PieceBuffer {
  Piece piece;
  const Format* format = nullptr;
  std::string file;
  std::shared_ptr<const CsvHeader> header;
  std::string bytes;  // Only grows. `size` of them are in use.
  size_t size = 0;
};

// Turns one file on disk into pieces of the wanted content. For one thread at a time.
class PieceSource {
 public:
  // A file that was named by itself must hold what is wanted. One found in a folder or archive may be passed
  // over.
  PieceSource(const std::string& path, bool named, Content wanted, const ColumnNames& columns,
              std::atomic<int64_t>& bytes_read);

  // Returns false after the last piece.
  bool next(PieceBuffer& buffer);

  // The file, or member of an archive, that is being read.
  const std::string& name() const { return unpacker_.name(); }
  // Those in no known format.
  const std::vector<std::string>& passed_over() const { return passed_over_; }

 private:
  void fill(PieceBuffer& buffer, size_t size);
  bool start_file(PieceBuffer& buffer);

  Unpacker unpacker_;
  bool named_;
  Content wanted_;
  const ColumnNames& columns_;
  const Format* format_ = nullptr;
  std::shared_ptr<const CsvHeader> header_;
  std::string carried_;  // What followed the last cut.
  int64_t line_ = 1;
  bool at_end_of_file_ = true;
  std::vector<std::string> passed_over_;
};

}  // namespace tailgrad
