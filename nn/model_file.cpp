#include "nn/model_file.h"

#include <charconv>

namespace tailgrad {

namespace {

// FNV-1a of the contents, not of the file, so that another library may write them out again.
std::string checksum_of(const TensorFile& file) {
  uint64_t hash = 0xcbf29ce484222325;
  const auto add = [&](const std::string& field) {
    for (const unsigned char byte : field + '\0') hash = (hash ^ byte) * 0x100000001b3;
  };
  for (const auto& [key, value] : file.metadata) {
    add(key);
    add(value);
  }
  for (const auto& [name, tensor] : file.tensors) {
    add(name);
    add(to_string(tensor.shape()));
    add(stored_bytes(tensor));
  }
  return fmt::format("{:016x}", hash);
}

// Empty if there is no such key.
std::string take(TensorFile& file, const std::string& key) {
  auto entry = file.metadata.extract(key);
  return entry.empty() ? std::string() : std::move(entry.mapped());
}

}  // namespace

void save_model(const std::filesystem::path& path, const ModelFormat& format, TensorFile file) {
  const decltype(file.metadata) stamps{{"checksum", checksum_of(file)},
                                       {"format", std::string(format.name)},
                                       {"format_version", std::to_string(format.version)}};
  for (const auto& stamp : stamps) {
    require(file.metadata.insert(stamp).second, "save_model: the metadata key {} is reserved", stamp.first);
  }
  save_safetensors(path, file);
}

TensorFile load_model(const std::filesystem::path& path, const ModelFormat& format) {
  TensorFile file = load_safetensors(path);
  require(take(file, "format") == format.name, "{}: a safetensors file, but not a {}", path.string(),
          format.name);

  const std::string text = take(file, "format_version");
  int version = 0;
  std::from_chars(text.data(), text.data() + text.size(), version);
  require(text == std::to_string(version), "{}: the file is damaged: it has no format version",
          path.string());
  require(version == format.version,
          "{}: the file has format version {}, but this program reads version {}; {}", path.string(), version,
          format.version, version > format.version ? "it needs a newer program" : "train the model again");

  const std::string checksum = take(file, "checksum");
  require(checksum == "none" || checksum == checksum_of(file),
          "{}: the file is damaged: its contents do not match its checksum", path.string());
  return file;
}

}  // namespace tailgrad
