#include "graph/prepared.h"

#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/files.h"
#include "graph/fields.h"
#include "graph/file_list.h"

namespace tailgrad {
namespace {

// The file is this line, the version, a checksum of the rest, the stamp of the inputs, and their contents.
constexpr std::string_view kPreparedMark = "tailgrad prepared data\n";
constexpr uint32_t kPreparedVersion = 1;
constexpr size_t kPreparedHeader = kPreparedMark.size() + sizeof(uint32_t) + sizeof(uint64_t);

// A file's clock moves in ticks, so a change right after the last one could get the same time.
void wait_for_next_tick(timespec changed) {
  using namespace std::chrono_literals;
  const std::chrono::nanoseconds tick = changed.tv_nsec == 0 ? 2s : 20ms;
  const auto age = std::chrono::system_clock::now().time_since_epoch() -
                   std::chrono::seconds(changed.tv_sec) - std::chrono::nanoseconds(changed.tv_nsec);
  if (age >= 0s && age < tick) std::this_thread::sleep_for(tick - age);
}

// No program can set the time of a file's last change of status, as it can that of its contents.
void stamp_files(std::span<const std::string> paths, const std::filesystem::path& prepared,
                 ByteWriter& stamp) {
  stamp.put(paths.size());
  for (const ListedFile& file : list_files(paths)) {
    std::error_code absent;
    if (std::filesystem::equivalent(file.path, prepared, absent)) continue;
    struct stat status{};
    const bool exists = ::stat(file.path.c_str(), &status) == 0;
    require(!exists || S_ISREG(status.st_mode), "{}: a pipe or device cannot be prepared: save it to a file",
            file.path);
    wait_for_next_tick(status.st_ctim);
    stamp.put(file.path, status.st_ino, status.st_size, status.st_mtim, status.st_ctim);
  }
}

}  // namespace

PreparedFile::PreparedFile(std::filesystem::path path, std::span<const std::string> traces,
                           std::span<const std::string> metrics, std::string_view manner)
    : path_(std::move(path)) {
  ByteWriter stamp;
  stamp.put(manner);
  stamp_files(traces, path_, stamp);
  stamp_files(metrics, path_, stamp);
  stamp_ = std::move(stamp.bytes);
}

PreparedFile::Found PreparedFile::load() const {
  std::error_code absent;
  if (!std::filesystem::exists(path_, absent)) return {};
  require(std::filesystem::is_regular_file(path_), "{}: prepared data needs a plain file", path_.string());
  const std::string contents = read_file(path_);
  require(contents.empty() || contents.starts_with(kPreparedMark),
          "{}: this is not a file of prepared data, and would be overwritten", path_.string());
  if (contents.size() < kPreparedHeader) return {.objection = "it is damaged"};
  ByteReader reader(std::string_view(contents).substr(kPreparedMark.size()));
  if (reader.next<uint32_t>() != kPreparedVersion) return {.objection = "its format has another version"};
  if (reader.next<uint64_t>() != hash_text(std::string_view(contents).substr(kPreparedHeader)))
    return {.objection = "it is damaged"};
  if (reader.next<std::string>() != stamp_) return {.objection = "the inputs have changed"};
  auto traces = reader.next<Traces>();
  return {Inputs{std::move(traces), Metrics(reader.next<Metrics::Table>())}};
}

void PreparedFile::save(const Inputs& inputs) const {
  ByteWriter writer{std::string(kPreparedHeader, '\0')};
  writer.put(stamp_, inputs.traces, inputs.metrics.by_service());
  const uint64_t checksum = hash_text(std::string_view(writer.bytes).substr(kPreparedHeader));
  writer.bytes.replace(0, kPreparedHeader, std::string(kPreparedMark) + as_bytes(kPreparedVersion, checksum));
  write_file(path_, writer.bytes);
}

}  // namespace tailgrad
