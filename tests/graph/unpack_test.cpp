#include <archive.h>
#include <archive_entry.h>

#include "tests/graph/fixtures.h"

namespace tailgrad {
namespace {

using testing::HasSubstr;
using Files = std::vector<std::pair<std::string, std::string>>;

std::string pack(int format, int filter, const Files& files) {
  std::string packed(1 << 20, '\0');
  size_t size = 0;
  archive* writer = archive_write_new();
  archive_write_set_format(writer, format);
  archive_write_add_filter(writer, filter);
  archive_write_set_bytes_in_last_block(writer, 1);
  archive_write_open_memory(writer, packed.data(), packed.size(), &size);
  for (const auto& [name, contents] : files) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_size(entry, std::ssize(contents));
    archive_write_header(writer, entry);
    archive_write_data(writer, contents.data(), contents.size());
    archive_entry_free(entry);
  }
  archive_write_free(writer);
  return packed.substr(0, size);
}

std::string compress(int filter, const std::string& text) {
  return pack(ARCHIVE_FORMAT_RAW, filter, {{"data", text}});
}

std::string csv(int first_trace, int end) {
  std::string text = "trace_id,span_id,parent_id,service,operation,start_us,duration_us\n";
  for (int trace = first_trace; trace < end; ++trace)
    text += fmt::format("{0},1,,shop,get,{0},{1}\n", trace, trace * 7919 % 1000);
  return text;
}

const Files kHalves = {{"one.csv", csv(0, 100)}, {"__MACOSX/._one.csv", ""}, {"sub/two.csv", csv(100, 200)}};

std::vector<std::string> packings() {
  std::vector<std::string> all = {pack(ARCHIVE_FORMAT_ZIP, ARCHIVE_FILTER_NONE, kHalves),
                                  pack(ARCHIVE_FORMAT_TAR_GNUTAR, ARCHIVE_FILTER_NONE, kHalves),
                                  pack(ARCHIVE_FORMAT_ZIP, ARCHIVE_FILTER_NONE,
                                       {{"inner.gz", compress(ARCHIVE_FILTER_GZIP, csv(0, 200))}})};
  for (const int filter : {ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_ZSTD, ARCHIVE_FILTER_XZ, ARCHIVE_FILTER_BZIP2,
                           ARCHIVE_FILTER_LZ4}) {
    all.push_back(compress(filter, csv(0, 200)));
    all.push_back(pack(ARCHIVE_FORMAT_TAR_PAX_RESTRICTED, filter, kHalves));
  }
  return all;
}

TEST(Unpack, EveryPackingGivesTheSameTraces) {
  const Traces expected = traces_in(csv(0, 200));
  for (const std::string& packed : packings()) EXPECT_TRUE(traces_in(packed) == expected);
  EXPECT_TRUE(traces_in(compress(ARCHIVE_FILTER_GZIP, csv(0, 100)) +
                        compress(ARCHIVE_FILTER_GZIP, csv(100, 200))) == expected);
}

// Only a zip's directory or a plain tar's padding can be lost without an error.
TEST(Unpack, ACutNeverLosesTracesInSilence) {
  const Traces expected = traces_in(csv(0, 200));
  const ScratchFolder folder;
  int packing = 0;
  for (const std::string& packed : packings()) {
    const std::string path = folder.write("input", packed);
    for (size_t size = packed.size(); size-- > 0;) {
      if (size % 64 != 0 && size + 24 < packed.size()) continue;
      std::filesystem::resize_file(path, size);
      const std::string error =
          error_of([&] { EXPECT_TRUE(traces_at(path) == expected) << packing << " at " << size; });
      const bool has_trailer = packed.starts_with("PK") || packed.starts_with("one.csv");
      EXPECT_TRUE(error.starts_with(path) || (has_trailer && error == "no error"))
          << packing << " at " << size;
    }
    ++packing;
  }
}

TEST(Unpack, GzipsChecksumIsCheckedEvenPastTheEndOfATar) {
  for (std::string packed : {compress(ARCHIVE_FILTER_GZIP, csv(0, 200)),
                             pack(ARCHIVE_FORMAT_TAR_GNUTAR, ARCHIVE_FILTER_GZIP, kHalves)}) {
    packed[packed.size() - 6] ^= 1;
    EXPECT_THAT(error_of([&] { traces_in(packed); }), HasSubstr("damaged"));
  }
}

TEST(Unpack, AnErrorNamesTheMember) {
  const std::string packed =
      pack(ARCHIVE_FORMAT_TAR_GNUTAR, ARCHIVE_FILTER_ZSTD, {{"./a/b.csv", csv(0, 1) + "oops\n"}});
  EXPECT_THAT(error_of([&] { traces_in(packed); }), HasSubstr("/input/a/b.csv: line 3"));
}

TEST(Unpack, NestingIsLimited) {
  std::string packed = csv(0, 1);
  for (int layer = 0; layer < 9; ++layer) packed = compress(ARCHIVE_FILTER_GZIP, packed);
  EXPECT_THAT(error_of([&] { traces_in(packed); }), HasSubstr("more than 8 times"));
}

TEST(SlowUnpack, ASmallFileThatUnpacksWithoutEndIsRefused) {
  const std::string empty_rows = compress(ARCHIVE_FILTER_ZSTD, std::string(1 << 24, '\n'));
  std::string endless = compress(ARCHIVE_FILTER_ZSTD, csv(0, 1));
  for (int copy = 0; copy < 10'000; ++copy) endless += empty_rows;
  EXPECT_THAT(error_of([&] { traces_in(compress(ARCHIVE_FILTER_ZSTD, endless)); }),
              HasSubstr("1000 times its size"));
}

}  // namespace
}  // namespace tailgrad
