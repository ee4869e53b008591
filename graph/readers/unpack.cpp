#include "graph/readers/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <exception>
#include <filesystem>
#include <utility>

#include "base/error.h"
#include "base/files.h"

namespace tailgrad {

// A sequence of byte streams: the one in a file or under a compressor, or the many in an archive.
class Unpacker::Layer {
 public:
  explicit Layer(Tally& tally) : tally(tally) {}
  virtual ~Layer() = default;

  // Moves to the next stream, and reads enough of it to tell how it is packed.
  bool advance() {
    if (!open_next()) return false;
    head_.resize(kHeadBytes);
    size_t size = 0;
    while (const size_t count = size < kHeadBytes ? take(&head_[size], kHeadBytes - size) : 0) size += count;
    head_.resize(size);
    head_taken_ = 0;
    return true;
  }

  size_t read(char* into, size_t capacity) {
    if (head_taken_ == head_.size()) return head_.size() < kHeadBytes ? 0 : take(into, capacity);
    const size_t count = head_.copy(into, capacity, head_taken_);
    head_taken_ += count;
    return count;
  }

  std::string_view head() const { return head_; }
  // Empty outside archives.
  const std::string& member() const { return member_; }

  Tally& tally;

 protected:
  virtual bool open_next() { return !std::exchange(opened_, true); }
  virtual size_t produce(char* into, size_t capacity) = 0;

  size_t take(char* into, size_t capacity) {
    const size_t count = produce(into, capacity);
    tally.unpacked += static_cast<int64_t>(count);
    require(tally.unpacked <= (kFreeMiB << 20) + kMaxRatio * tally.packed,
            "it unpacks to over {} MiB and over {} times its size: if that is right, unpack it first",
            kFreeMiB, kMaxRatio);
    return count;
  }

  std::string member_;

 private:
  static constexpr int64_t kFreeMiB = 128;
  static constexpr int64_t kMaxRatio = 1000;
  static constexpr size_t kHeadBytes = 512;

  std::string head_;
  size_t head_taken_ = 0;
  bool opened_ = false;
};

namespace {

using Layer = Unpacker::Layer;
using namespace std::string_view_literals;

constexpr size_t kMaxLayers = 9;
constexpr size_t kBlockBytes = 1 << 17;

class DiskLayer : public Layer {
 public:
  DiskLayer(const std::string& path, Unpacker::Tally& tally, std::atomic<int64_t>& bytes_read)
      : Layer(tally), file_(path), bytes_read_(bytes_read) {}

 private:
  size_t produce(char* into, size_t capacity) override {
    const size_t count = file_.read(into, capacity);
    tally.packed += static_cast<int64_t>(count);
    bytes_read_ += static_cast<int64_t>(count);
    return count;
  }

  InputFile file_;
  std::atomic<int64_t>& bytes_read_;
};

// On zlib, because libarchive does not check gzip's CRC.
class GzipLayer : public Layer {
 public:
  explicit GzipLayer(Layer& source) : Layer(source.tally), source_(source), block_(kBlockBytes) {
    if (inflateInit2(&stream_, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
  }
  ~GzipLayer() override { inflateEnd(&stream_); }

 private:
  size_t produce(char* into, size_t capacity) override {
    const auto room = static_cast<uInt>(std::min<size_t>(capacity, 1 << 30));
    stream_.next_out = reinterpret_cast<Bytef*>(into);
    stream_.avail_out = room;
    while (stream_.avail_out == room) {
      if (stream_.avail_in == 0) {
        stream_.next_in = reinterpret_cast<Bytef*>(block_.data());
        stream_.avail_in = source_.read(block_.data(), block_.size());
      }
      if (at_end_of_member_) {  // Zero padding or another member may follow.
        if (stream_.avail_in == 0) return 0;
        for (; stream_.avail_in > 0 && *stream_.next_in == 0; --stream_.avail_in) ++stream_.next_in;
        if (stream_.avail_in == 0) continue;
        inflateReset(&stream_);
      }
      const int status = inflate(&stream_, Z_NO_FLUSH);
      at_end_of_member_ = status == Z_STREAM_END;
      require(status == Z_OK || at_end_of_member_, "the gzip data is damaged or cut off ({})",
              stream_.msg != nullptr ? stream_.msg : "it ends early");
    }
    return room - stream_.avail_out;
  }

  Layer& source_;
  std::vector<char> block_;
  z_stream stream_{};
  bool at_end_of_member_ = false;
};

// One archive or one compressor other than gzip.
class ArchiveLayer : public Layer {
 public:
  using Enable = int (*)(archive*);

  ArchiveLayer(Layer& source, Enable enable) : Layer(source.tally), source_(source), block_(kBlockBytes) {
    enable(archive_.get());
    archive_read_support_format_raw(archive_.get());
    archive_read_support_format_empty(archive_.get());
    check(archive_read_open(archive_.get(), this, nullptr, feed, nullptr));
  }

 private:
  static la_ssize_t feed(archive* /*archive*/, void* self, const void** block) {
    auto& layer = *static_cast<ArchiveLayer*>(self);
    *block = layer.block_.data();
    try {
      return static_cast<la_ssize_t>(layer.source_.read(layer.block_.data(), layer.block_.size()));
    } catch (...) {  // It must not pass through C.
      layer.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  void check(la_ssize_t status) const {
    if (failure_) std::rethrow_exception(failure_);
    if (status >= 0) return;
    const char* cause = archive_error_string(archive_.get());
    fail("the packed data is damaged or cut off ({})", cause != nullptr ? cause : "it ends early");
  }

  // libarchive would unpack what is left of a zip's member to skip it, uncounted.
  void finish_member() {
    if (archive_format(archive_.get()) != ARCHIVE_FORMAT_ZIP) return;
    std::array<char, 1 << 14> skipped;
    while (take(skipped.data(), skipped.size()) > 0) {
    }
  }

  bool open_next() override {
    for (archive_entry* entry = nullptr;;) {
      finish_member();
      const int status = archive_read_next_header(archive_.get(), &entry);
      if (status == ARCHIVE_EOF) break;
      if (status != ARCHIVE_WARN) check(status);  // A warning here is about the name's character set.
      if (archive_format(archive_.get()) == ARCHIVE_FORMAT_RAW) return true;
      if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) != nullptr) continue;
      const char* name = archive_entry_pathname(entry);
      member_ = name != nullptr ? name : "?";
      if (member_.starts_with("./")) member_.erase(0, 2);
      if (!has_hidden_part(member_)) return true;
    }
    // libarchive takes a tar that stops between two members for a whole one.
    const bool is_tar = (archive_format(archive_.get()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
    require(!is_tar || archive_filter_bytes(archive_.get(), 0) > archive_read_header_position(archive_.get()),
            "the tar archive is cut off");
    // The compressor below checks its sum at its own end.
    while (source_.read(block_.data(), block_.size()) > 0) {
    }
    return false;
  }

  size_t produce(char* into, size_t capacity) override {
    const la_ssize_t count = archive_read_data(archive_.get(), into, capacity);
    check(count);
    return count;
  }

  static bool has_hidden_part(const std::filesystem::path& path) {
    return std::any_of(path.begin(), path.end(), [](const auto& part) { return is_hidden(part.native()); });
  }

  Layer& source_;
  std::vector<char> block_;
  std::exception_ptr failure_;
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_{archive_read_new(), archive_read_free};
};

struct Packing {
  size_t offset;
  std::string_view magic;
  ArchiveLayer::Enable enable;
};

constexpr Packing kPackings[] = {
    {0, "\x28\xb5\x2f\xfd", archive_read_support_filter_zstd},
    {0, "\x50\x2a\x4d\x18", archive_read_support_filter_zstd},  // As pzstd writes it.
    {0, "\xfd\x37zXZ", archive_read_support_filter_xz},
    {4, "1AY&SY", archive_read_support_filter_bzip2},
    {0, "\x04\x22\x4d\x18", archive_read_support_filter_lz4},
    {0, "PK\x03\x04", archive_read_support_format_zip_streamable},
    {257, "ustar\0"sv, archive_read_support_format_tar},
    {257, "ustar  \0"sv, archive_read_support_format_tar},
};

// Null if `source` is a plain file.
std::unique_ptr<Layer> layer_inside(Layer& source) {
  const std::string_view head = source.head();
  if (head.starts_with("\x1f\x8b")) return std::make_unique<GzipLayer>(source);
  for (const auto& [offset, magic, enable] : kPackings) {
    if (offset < head.size() && head.substr(offset).starts_with(magic)) {
      return std::make_unique<ArchiveLayer>(source, enable);
    }
  }
  return nullptr;
}

}  // namespace

bool is_hidden(std::string_view name) {
  return (name.starts_with('.') && name != "." && name != "..") || name == "__MACOSX";
}

Unpacker::Unpacker(const std::string& path, std::atomic<int64_t>& bytes_read) : path_(path), name_(path) {
  layers_.push_back(std::make_unique<DiskLayer>(path, tally_, bytes_read));
}

Unpacker::~Unpacker() = default;

bool Unpacker::next_file() {
  name_ = path_;
  while (!layers_.empty()) {
    if (!layers_.back()->advance()) {
      layers_.pop_back();
    } else if (auto inner = layer_inside(*layers_.back())) {
      require(layers_.size() < kMaxLayers, "it is damaged, or packed more than {} times over",
              kMaxLayers - 1);
      layers_.push_back(std::move(inner));
    } else {
      for (const auto& layer : layers_) {
        if (!layer->member().empty()) name_ += '/' + layer->member();
      }
      return true;
    }
  }
  return false;
}

size_t Unpacker::read(char* into, size_t capacity) { return layers_.back()->read(into, capacity); }

}  // namespace tailgrad
