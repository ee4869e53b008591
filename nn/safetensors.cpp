#include "nn/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/files.h"

// The format: the header's length in 8 bytes, the header in JSON, and the tensors' values without gaps.
namespace tailgrad {

namespace {

static_assert(std::endian::native == std::endian::little);

using Json = nlohmann::json;
constexpr const char* kMetadata = "__metadata__";
constexpr uint64_t kLongestHeader = 100'000'000;  // the format's own limit

std::string type_name(DType dtype) { return dtype == DType::float64 ? "F64" : "F32"; }

// Up to `count` bytes. Memory grows with what is there, so a false length costs nothing.
std::string read_up_to(InputFile& file, uint64_t count) {
  std::string bytes;
  std::array<char, 1 << 16> piece;
  while (bytes.size() < count) {
    const size_t got = file.read(piece.data(), std::min<uint64_t>(piece.size(), count - bytes.size()));
    if (got == 0) break;
    bytes.append(piece.data(), got);
  }
  return bytes;
}

struct Entry {
  std::string name;
  DType dtype;
  Shape shape;
  std::pair<uint64_t, uint64_t> offsets;
};

Entry entry_of(const std::string& name, const Json& fields) {
  const auto type = fields.at("dtype").get<std::string>();
  require(type == "F32" || type == "F64", "the tensor {} is {}, and only F32 and F64 can be read",
          Json(name).dump(), Json(type).dump());
  return {name, type == "F64" ? DType::float64 : DType::float32,
          Shape(fields.at("shape").get<std::vector<int64_t>>()),
          fields.at("data_offsets").get<std::pair<uint64_t, uint64_t>>()};
}

class Reader {
 public:
  explicit Reader(const std::filesystem::path& path) : path_(path), input_(path) {}

  TensorFile read() {
    TensorFile file;
    std::vector<Entry> entries = parse(read_header(), file);
    std::ranges::sort(entries, {}, &Entry::offsets);
    uint64_t position = 0;
    for (const Entry& entry : entries) {
      const uint64_t size = entry.shape.size() * size_of(entry.dtype);
      check(entry.offsets == std::pair(position, position + size),
            "the file is damaged: its tensors' shapes and places disagree");
      position += size;
      const std::string bytes = read_exactly(size);
      const Tensor tensor = Tensor::uninitialised(entry.shape, {entry.dtype});
      with_type(entry.dtype,
                [&]<class T>(T) { bytes.copy(reinterpret_cast<char*>(tensor.mutable_data<T>()), size); });
      file.tensors.emplace(entry.name, tensor);
    }
    check(read_up_to(input_, 1).empty(), "the file is damaged: it goes on after its last tensor");
    return file;
  }

 private:
  void check(bool condition, std::string_view cause) const { require(condition, "{}: {}", path_, cause); }

  std::string read_exactly(uint64_t count) {
    std::string bytes = read_up_to(input_, count);
    check(bytes.size() == count, "the file is cut off");
    return bytes;
  }

  std::string read_header() {
    uint64_t length = 0;
    const std::string start = read_up_to(input_, sizeof(length) + 1);
    check(!start.empty(), "the file is empty");
    check(start.size() > sizeof(length), "the file is cut off, or is not a safetensors file");
    std::memcpy(&length, start.data(), sizeof(length));
    check(start.back() == '{' && length >= 2 && length <= kLongestHeader, "not a safetensors file");
    return '{' + read_exactly(length - 1);
  }

  std::vector<Entry> parse(const std::string& text, TensorFile& file) const {
    std::vector<Entry> entries;
    try {
      const Json header = Json::parse(text);
      for (const auto& [name, fields] : header.items()) {
        if (name == kMetadata) {
          fields.get_to(file.metadata);
        } else {
          entries.push_back(entry_of(name, fields));
        }
      }
    } catch (const Json::exception&) {
      fail("{}: the file is damaged: its header is not valid", path_);
    } catch (const Error& error) {
      fail("{}: {}", path_, error.what());
    }
    return entries;
  }

  std::string path_;
  InputFile input_;
};

}  // namespace

std::string stored_bytes(const Tensor& tensor) {
  std::string bytes(tensor.size() * size_of(tensor.dtype()), '\0');
  with_type(tensor.dtype(), [&]<class T>(T) {
    copy_bytes(Device::cpu, bytes.data(), tensor.device(), tensor.data<T>(), bytes.size());
  });
  return bytes;
}

void save_safetensors(const std::filesystem::path& path, const TensorFile& file) {
  require(!file.tensors.contains(kMetadata), "{}: a tensor cannot be named {}", path.string(), kMetadata);
  Json header = Json::object();
  if (!file.metadata.empty()) header[kMetadata] = file.metadata;
  std::string values;
  for (const DType dtype : {DType::float64, DType::float32}) {  // the wider first, so that all are aligned
    for (const auto& [name, tensor] : file.tensors) {
      if (tensor.dtype() != dtype) continue;
      const size_t begin = values.size();
      values += stored_bytes(tensor);
      const auto sizes = tensor.shape().sizes();
      header[name] = {{"dtype", type_name(dtype)},
                      {"shape", std::vector(sizes.begin(), sizes.end())},
                      {"data_offsets", {begin, values.size()}}};
    }
  }
  std::string text;
  try {
    text = header.dump();
  } catch (const Json::exception&) {
    fail("{}: cannot write: a name or the metadata is not valid UTF-8", path.string());
  }
  text.resize((text.size() + 7) / 8 * 8, ' ');
  require(text.size() <= kLongestHeader,
          "{}: cannot write: the metadata is past the format's limit of 100 MB", path.string());
  const auto length = std::bit_cast<std::array<char, 8>>(uint64_t{text.size()});
  write_file(path, std::string(length.begin(), length.end()) + text + values);
}

TensorFile load_safetensors(const std::filesystem::path& path) { return Reader(path).read(); }

}  // namespace tailgrad
