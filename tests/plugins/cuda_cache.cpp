// The cuda plugin's kernels on disk. None of this needs a GPU.
#include <gmock/gmock.h>

#include <fstream>
#include <thread>

#include "compiled/disk.hpp"

namespace serrate::cuda::compiled {
namespace {

namespace fs = std::filesystem;
using Code = std::vector<char>;

class CudaCache : public testing::Test {
 protected:
  void SetUp() override { fs::remove_all(folder); }
  void TearDown() override { fs::remove_all(folder); }
  std::vector<fs::path> files() const { return {fs::directory_iterator(folder), {}}; }

  const fs::path folder = fs::path(testing::TempDir()) / ("serrate-cache-" + std::to_string(getpid()));
  const DiskCache cache{folder, "one compiler", 90};
  const Code code{'a', '\0', 'b'};
};

TEST_F(CudaCache, AnEntryIsFoundOnlyWithItsSourceCompilerAndArchitecture) {
  cache.store({"source", code});
  EXPECT_EQ(cache.find("source"), code);
  EXPECT_EQ(cache.find("other source"), Code());
  EXPECT_EQ(DiskCache(folder, "other compiler", 90).find("source"), Code());
  EXPECT_EQ(DiskCache(folder, "one compiler", 80).find("source"), Code());
  EXPECT_TRUE(DiskCache(folder, "one compiler", 80).recent(1).empty());
}

TEST_F(CudaCache, ADamagedEntryIsAbsentUntilItIsStoredAgain) {
  cache.store({"source", code});
  const fs::path file = files().at(0);
  for (std::uintmax_t size = fs::file_size(file); size-- > 0;) {
    std::fstream(file).seekp(static_cast<std::streamoff>(size)).put('~');
    EXPECT_EQ(cache.find("source"), Code()) << size;
    fs::resize_file(file, size);
    EXPECT_TRUE(cache.recent(1).empty()) << size;
    cache.store({"source", code});
    ASSERT_EQ(cache.find("source"), code);
  }
}

TEST_F(CudaCache, TheEntriesUsedLongestAgoMakeRoomAndOtherFilesStay) {
  for (const char* text : {"a", "b", "c"}) cache.store({text, code});
  const std::uintmax_t each = fs::file_size(files().at(0));
  std::ofstream(folder / "thesis.tex") << std::string(1000, '%');
  for (const fs::path& file : files()) fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
  cache.mark_used("a");
  EXPECT_EQ(cache.recent(1).at(0).text, "a");
  cache.store({"d", code}, 2 * each);
  EXPECT_EQ(files().size(), 3);
  EXPECT_TRUE(fs::exists(folder / "thesis.tex"));
  EXPECT_EQ(cache.find("a"), code);
  EXPECT_EQ(cache.find("d"), code);
}

TEST_F(CudaCache, WritersOfOneEntryNeverShowAReaderPartOfIt) {
  const Code large(1 << 16, 'x');
  cache.store({"source", large});
  std::vector<std::jthread> writers(4);
  for (std::jthread& writer : writers) {
    writer = std::jthread([&] {
      for (int round = 0; round < 50; ++round) cache.store({"source", large});
    });
  }
  for (int round = 0; round < 200; ++round) EXPECT_EQ(cache.find("source").size(), large.size());
  writers.clear();
  EXPECT_EQ(files().size(), 1);
}

TEST_F(CudaCache, AFolderThatCannotBeMadeHoldsNothing) {
  const DiskCache nowhere("/proc/no/such/folder", "one compiler", 90);
  nowhere.store({"source", code});
  nowhere.mark_used("source");
  EXPECT_EQ(nowhere.find("source"), Code());
  EXPECT_TRUE(nowhere.recent(1).empty());
}

}  // namespace
}  // namespace serrate::cuda::compiled
