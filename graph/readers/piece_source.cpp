#include "graph/readers/piece_source.h"

#include <cstring>

#include "base/error.h"

namespace tailgrad {
namespace {

constexpr size_t kMaxRowMiB = 16;
constexpr size_t kMaxDocumentMiB = 1024;
constexpr size_t kSlack = 2 * kPadding;  // For a cut's closer too.

std::string_view text_in(const PieceBuffer& buffer) { return {buffer.bytes.data(), buffer.size}; }

void drop_front(PieceBuffer& buffer, size_t count) {
  buffer.size -= count;
  std::memmove(buffer.bytes.data(), buffer.bytes.data() + count, buffer.size);
}

// A piece of traces stays in the L2 cache from its copy to its last pass. One of metrics is longer, since its
// reader looks up each series in it once.
size_t piece_bytes(Content content) { return content == Content::kTraces ? 1 << 18 : 1 << 21; }

std::string_view name_of(Content content) { return content == Content::kTraces ? "traces" : "metrics"; }

// Such a file is never passed over in silence or with a warning: it is likely a download that failed.
bool is_named_as_data(std::string_view name) {
  name.remove_prefix(name.rfind('/') + 1);
  return name.contains(".json") || name.contains(".csv");
}

}  // namespace

PieceSource::PieceSource(const std::string& path, bool named, Content wanted, const ColumnNames& columns,
                         std::atomic<int64_t>& bytes_read)
    : unpacker_(path, bytes_read), named_(named), wanted_(wanted), columns_(columns) {}

void PieceSource::fill(PieceBuffer& buffer, size_t size) {
  if (buffer.bytes.size() < size + kSlack) buffer.bytes.resize(size + kSlack);
  while (buffer.size < size && !at_end_of_file_) {
    const size_t count = unpacker_.read(buffer.bytes.data() + buffer.size, size - buffer.size);
    buffer.size += count;
    at_end_of_file_ = count == 0;
  }
}

// Reads the start of the current file, and returns whether it is one to go on with.
bool PieceSource::start_file(PieceBuffer& buffer) {
  at_end_of_file_ = false;
  buffer.size = 0;
  fill(buffer, piece_bytes(wanted_));
  if (text_in(buffer).starts_with("\ufeff")) drop_front(buffer, 3);
  const std::string_view start = text_in(buffer);

  const bool named = named_ && !unpacker_.in_archive();
  CsvHeader header;
  format_ = recognise(start, columns_, header);
  if (format_ == nullptr) {
    if (named || is_named_as_data(name())) {
      require(start.find_first_not_of(" \t\r\n") != std::string_view::npos, "the file is empty");
      require(!start.starts_with("\xff\xfe") && !start.starts_with("\xfe\xff"),
              "the text is UTF-16: save it as UTF-8");
    }
    require(!named, "this is not a file of {}: tailgrad reads {}", name_of(wanted_),
            readable_formats(wanted_));
    passed_over_.push_back(name());
    return false;
  }
  if (format_->content != wanted_) {
    require(!named, "this file holds {}, not {}{}", name_of(format_->content), name_of(wanted_),
            format_->is_header != nullptr ? ", unless --columns says otherwise" : "");
    return false;
  }
  header_.reset();
  if (format_->is_header != nullptr) {
    line_ = 1 + count_lines(start.substr(0, header.size), header);
    drop_front(buffer, header.size);
    header_ = std::make_shared<const CsvHeader>(std::move(header));
  }
  return true;
}

bool PieceSource::next(PieceBuffer& buffer) {
  if (at_end_of_file_) {
    do {
      if (!unpacker_.next_file()) return false;
    } while (!start_file(buffer));
  } else {
    buffer.size = carried_.size();
    fill(buffer, carried_.size() + piece_bytes(wanted_));
    carried_.copy(buffer.bytes.data(), carried_.size());
  }
  buffer.format = format_;
  buffer.file = name();
  buffer.header = header_;
  buffer.piece = {buffer.file, text_in(buffer), header_.get(), line_};

  while (!at_end_of_file_) {
    if (const auto cut = format_->cut != nullptr ? format_->cut(buffer.piece) : std::nullopt) {
      carried_.assign(cut->opener).append(buffer.piece.text.substr(cut->resume));
      buffer.size = cut->end + cut->closer.copy(buffer.bytes.data() + cut->end, cut->closer.size());
      break;
    }
    if (header_) {
      require(buffer.size < kMaxRowMiB << 20,
              "line {}: the row is over {} MiB long: is a quote never closed?", line_, kMaxRowMiB);
    }
    require(buffer.size < kMaxDocumentMiB << 20, "the JSON is over {} MiB long: export it in parts",
            kMaxDocumentMiB);
    fill(buffer, std::min(2 * buffer.size + piece_bytes(wanted_), kMaxDocumentMiB << 20));
    buffer.piece.text = text_in(buffer);
  }
  buffer.piece.text = text_in(buffer);
  std::memset(buffer.bytes.data() + buffer.size, 0, kPadding);
  if (header_) line_ += count_lines(buffer.piece.text, *header_);
  return true;
}

}  // namespace tailgrad
