#include "base/files.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>

#include "tests/scratch_folder.h"

namespace tailgrad {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;

auto file_count(const ScratchFolder& folder) {
  return std::distance(fs::directory_iterator(folder.path()), fs::directory_iterator());
}

TEST(Files, WhatIsWrittenIsReadBack) {
  const ScratchFolder folder;
  for (const std::string& contents : {std::string(100000, '\0'), std::string("short"), std::string()}) {
    EXPECT_EQ(read_file(folder.write("file", contents)), contents);
  }
  EXPECT_EQ(file_count(folder), 1);
}

TEST(Files, ErrorsNameThePathAndTheCause) {
  const ScratchFolder folder;
  EXPECT_THAT([&] { read_file(folder / "absent"); },
              ThrowsMessage<Error>(HasSubstr("absent: cannot read: No such file")));
  EXPECT_THAT([&] { read_file(folder.path()); }, ThrowsMessage<Error>(HasSubstr("Is a directory")));
  EXPECT_THAT([&] { require_writable(folder / "absent/model"); },
              ThrowsMessage<Error>(HasSubstr("absent/model: cannot write: No such file")));
  EXPECT_THAT([&] { require_writable(folder.path()); }, ThrowsMessage<Error>(HasSubstr("Is a directory")));
}

TEST(Files, TheEarlyCheckLeavesNothingBehind) {
  const ScratchFolder folder;
  require_writable(folder / "model");
  EXPECT_EQ(file_count(folder), 0);
}

TEST(Files, AWriteThatFailsHalfWayKeepsTheOldContents) {
  const ScratchFolder folder;
  const std::string path = folder.write("model", "old");
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{1000, before.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_THROW(write_file(path, std::string(5000, 'x')), Error);
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(file_count(folder), 1);
}

TEST(FilesDeathTest, AProcessThatIsKilledWhileWritingLeavesNothingBehind) {
  const ScratchFolder folder;
  if (!Descriptor(open(folder.path().c_str(), O_TMPFILE | O_WRONLY, 0600)) || !fs::exists("/proc/self"))
    GTEST_SKIP() << "this system has no files without a name";
  const std::string path = folder.write("model", "old");
  const auto write_too_much = [&] {
    const rlimit small{1000, 1000};
    std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
    setrlimit(RLIMIT_FSIZE, &small);
    write_file(path, std::string(5000, 'x'));
  };
  EXPECT_EXIT(write_too_much(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(file_count(folder), 1);
}

TEST(Files, OnlyTextLosesAByteOrderMark) {
  const ScratchFolder folder;
  const std::string path = folder.write("file", "\ufeffa\ufeff");
  EXPECT_EQ(read_file(path), "\ufeffa\ufeff");
  EXPECT_EQ(read_text_file(path), "a\ufeff");
}

TEST(Files, ALockHasOneHolderAtATime) {
  const ScratchFolder folder;
  for (const std::string& path : {folder.path(), folder / "new"}) {
    Descriptor lock = locked(path, "nobody");
    EXPECT_THAT([&] { locked(path, "a rival"); }, ThrowsMessage<Error>(HasSubstr("a rival is using it")));
    lock = Descriptor();
    EXPECT_NO_THROW(locked(path, "nobody"));
  }
}

TEST(Files, LinksAndPermissionsSurvive) {
  const ScratchFolder folder;
  const std::string target = folder.write("target", "old");
  const auto private_file = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(target, private_file);
  fs::create_symlink("target", folder / "link");
  write_file(folder / "link", "new");
  EXPECT_EQ(read_file(target), "new");
  EXPECT_EQ(fs::status(target).permissions(), private_file);
}

}  // namespace
}  // namespace tailgrad
