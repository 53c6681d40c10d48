// The backend setting memory=.
#include "support.hpp"

namespace serrate {
namespace {

Array ones(std::size_t length, const Backend& backend) {
  return to_backend(from_host(host_buffer(std::vector(length, 1.0))), backend);
}

TEST(MemoryLimit, EachSizeHasOneSpelling) {
  const std::pair<const char*, const char*> spellings[] = {
      {"8GB", "8GB"},      {"8000mb", "8GB"}, {"1.5GiB", "1536MiB"}, {"2 TB", "2TB"},
      {"1048576", "1MiB"}, {"1e6", "1MB"},    {"1001B", "1001B"}};
  for (const auto& [given, expected] : spellings) {
    EXPECT_EQ(Backend(std::string("reference:memory=") + given).name(), std::string("reference:memory=") + expected);
  }
  EXPECT_EQ(Backend("cpu:memory=1GB,threads=1"), Backend("cpu:threads=1,memory=1000MB"));
}

TEST(MemoryLimit, WhatIsNoSizeIsRefused) {
  for (const char* size : {"", "0", "-1GB", "GB", "8G", "8GBs", "nan", "inf", "1e30", "0.1B", "50%"}) {
    EXPECT_THAT(error_of([&] { Backend(std::string("reference:memory=") + size); }), HasSubstr("such as 8GB")) << size;
  }
}

TEST(MemoryLimit, ABufferThatDoesNotFitIsAnErrorAndFitsOnceOthersAreFreed) {
  for (const char* name : {"reference:memory=10MB", "cpu:memory=10MB"}) {
    const Array x = ones(750'000, name);
    std::optional<Array> kept = materialize(x + 1);
    const Array wanted = x + 2;
    try {
      materialize(wanted);
      ADD_FAILURE() << "12 MB fitted on " << name;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::memory);
      EXPECT_THAT(error.what(), HasSubstr("allocating 6.0 MB: its memory limit is 10.0 MB, of which 6.0 MB is in use"));
    }
    EXPECT_EQ(json_of("sum(x)", {{"x", *kept}}), "1500000.0");
    kept.reset();
    EXPECT_EQ(json_of("sum(x)", {{"x", materialize(wanted)}}), "2250000.0");
  }
}

TEST(MemoryLimit, ThePoolStaysWithinItToo) {
  const Backend backend("cpu:memory=40MB");
  const Array x = ones(4'000'000, backend);
  for (const std::int64_t length : {4'000'000, 1000, 20'000, 3'000'000, 300'000, 4'000'000}) {
    const Array y = materialize(x[Range{0, length}] + 1);
    EXPECT_LE(backend.memory().in_use + backend.memory().pooled, 40'000'000) << length;
  }
}

TEST(MemoryLimit, RacingThreadsNeverPassIt) {
  const Backend backend("reference:memory=2MB");
  const Array x = ones(100'000, backend);
  std::array<std::optional<Array>, 8> kept;
  race([&](int k) { error_of([&] { kept[k] = materialize(x + k); }); });
  EXPECT_EQ(std::ranges::count_if(kept, [](const auto& array) { return array.has_value(); }), 2);
}

}  // namespace
}  // namespace serrate
