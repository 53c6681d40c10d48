// Fails each allocation of host memory in turn. It is a program of its own because it replaces the allocator.
#include <gtest/gtest.h>
#include <malloc.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <serrate/files.hpp>
#include <serrate/stream.hpp>

#include "allocation/failed_allocation.hpp"

namespace {

constexpr std::int64_t kNever = INT64_MAX;

std::atomic<std::int64_t> asked = 0;
std::atomic<std::int64_t> first_refused = kNever;
std::atomic<std::int64_t> last_refused = kNever;
std::atomic<std::int64_t> live_blocks = 0;

bool refuses() {
  const std::int64_t number = asked++;
  return number >= first_refused && number <= last_refused;
}

// As the standard operator new does. What a handler gives back lasts for a while.
bool finds_room() {
  constexpr std::int64_t kAllocationsInRoom = 5000;
  const std::new_handler handler = std::get_new_handler();
  if (handler == nullptr) return false;
  try {
    handler();
  } catch (const std::bad_alloc&) {
    return false;
  }
  first_refused = asked + kAllocationsInRoom;
  return true;
}

}  // namespace

void* operator new(std::size_t bytes) {
  void* memory = refuses() && !finds_room() ? nullptr : std::malloc(bytes == 0 ? 1 : bytes);
  if (memory == nullptr) throw serrate::FailedAllocation(bytes);
  ++live_blocks;
  return memory;
}

void operator delete(void* memory) noexcept {
  live_blocks -= memory == nullptr ? 0 : 1;
  std::free(memory);
}

void operator delete(void* memory, std::size_t /*bytes*/) noexcept { operator delete(memory); }

// Arrow's pool asks for its buffers here.
extern "C" int posix_memalign(void** memory, std::size_t alignment, std::size_t bytes) noexcept {
  *memory = refuses() ? nullptr : memalign(alignment, bytes);
  return *memory == nullptr ? ENOMEM : 0;
}

namespace serrate {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kEvents = R"([
  {"pt": [41.5, 3.25, 27.0], "name": "a", "tag": 1, "hits": [{"x": 1}, null]},
  {"pt": [], "name": "bb", "tag": null, "hits": []},
  {"pt": [63.0, 12.0], "name": "", "tag": 7, "hits": [{"x": 2}]}])";
constexpr std::string_view kQuery =
    "a, b = unzip(combinations(e.pt, 2))\n"
    "{'h': histogram(a + b, bins=4, range=(0, 100)), 'rows': e[num(e.pt) > 1], 's': sum(sort(e.pt), axis=1)}";

constexpr std::string_view kOldText = "old";

// Leaves kOldText in its place.
std::string take_text(const fs::path& path) {
  std::string text(fs::file_size(path), '\0');
  std::ifstream(path).read(text.data(), std::ssize(text));
  fs::resize_file(path, 0);
  std::ofstream(path) << kOldText;
  return text;
}

// Whether one allocation fails, with its second try, or every one from there on.
class HostFaults : public testing::TestWithParam<bool> {
 protected:
  HostFaults() {
    setenv("ARROW_DEFAULT_MEMORY_POOL", "system", 1);
    fs::create_directories(folder);
  }
  ~HostFaults() override { fs::remove_all(folder); }

  /// `work` gives the same text with no fault, and after each. `after_failure` checks what a failure left.
  static void fail_each(
      const std::function<std::string()>& work, const std::function<void()>& after_failure = [] {}) {
    const std::string expected = work();
    // Libraries make some lasting objects the first time that they meet an error.
    if (leaks_of_sweep(work, expected, after_failure) > 0) {
      EXPECT_LE(leaks_of_sweep(work, expected, after_failure), 0);
    }
  }

  static std::int64_t leaks_of_sweep(const std::function<std::string()>& work, const std::string& expected,
                                     const std::function<void()>& after_failure) {
    work();
    int failures = 0;
    const std::int64_t live_before = live_blocks;
    for (std::int64_t number = 0;; ++number) {
      std::optional<std::string> result;
      std::array<char, 400> message{};
      bool is_about_memory = true;
      asked = 0;
      last_refused = GetParam() ? kNever : number + 1;
      first_refused = number;
      try {
        result = work();
      } catch (const std::exception& error) {
        const auto* ours = dynamic_cast<const Error*>(&error);
        is_about_memory = ours != nullptr ? ours->kind() == ErrorKind::memory
                                          : dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
        std::snprintf(message.data(), message.size(), "%s", error.what());
      }
      first_refused = kNever;
      const bool was_refused = asked > number;
      if (!result) {
        ++failures;
        EXPECT_TRUE(is_about_memory && names_a_size(message.data())) << number << ": " << message.data();
        after_failure();
        result = work();
      }
      EXPECT_EQ(*result, expected) << number;
      if (!was_refused) break;
    }
    EXPECT_GT(failures, 0);
    // Another thread may still be letting go of its last job.
    for (int waits = 0; waits < 100 && live_blocks > live_before; ++waits) usleep(10'000);
    return live_blocks - live_before;
  }

  void fail_writing(void (*write)(const Array&, const fs::path&)) const {
    const fs::path path = folder / "out";
    const auto work = [&] {
      write(events, path);
      first_refused = kNever;
      return take_text(path);
    };
    fail_each(work, [&] {
      EXPECT_EQ(take_text(path), kOldText);
      EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
    });
  }

  static bool names_a_size(std::string_view message) {
    return message.find(" bytes") != std::string_view::npos || message.find("of size ") != std::string_view::npos;
  }

  static std::string run(const Array& events) { return digest(run_query(kQuery, {{"e", events}})); }

  const fs::path folder = fs::temp_directory_path() / ("serrate-host-faults-" + std::to_string(getpid()));
  const Array events = from_json(kEvents);
};

TEST_P(HostFaults, QueryOfJson) {
  fail_each([] { return run(from_json(kEvents)); });
}

TEST_P(HostFaults, QueryOfAnArrayThatLivesOn) {
  fail_each([&] { return run(events) + to_json(events); });
}

TEST_P(HostFaults, QueryLargeEnoughForThreadsAndPools) {
  const std::string query = "y = from_regular(unflatten(x, 50))\nsum(sort(y[y > 0.5] * 2), axis=1)";
  std::vector<double> values(150'000);
  for (std::size_t k = 0; k < values.size(); ++k) values[k] = std::sin(static_cast<double>(k));
  const Array x = from_host(host_buffer(values));
  fail_each([&] { return digest(run_query(query, {{"x", x}})); });
}

TEST_P(HostFaults, ArrowStructs) {
  fail_each([&] {
    ArrowSchema schema{};
    ArrowArray array{};
    to_arrow(events, &schema, &array);
    return digest(from_arrow(&schema, &array));
  });
}

TEST_P(HostFaults, FormAndBuffers) {
  fail_each([&] {
    const auto [form, length, buffers] = to_buffers(events);
    return digest(from_buffers(form, length, buffers));
  });
}

TEST_P(HostFaults, QueryOfParquet) {
  to_parquet(events, folder / "e.parquet");
  fail_each([&] { return run(from_parquet(folder / "e.parquet")); });
}

TEST_P(HostFaults, QueryOfArrow) {
  to_arrow_ipc(events, folder / "e.arrow");
  fail_each([&] { return run(from_arrow_ipc(folder / "e.arrow")); });
}

TEST_P(HostFaults, Stream) {
  const std::string path = folder / "e.parquet";
  to_parquet(from_json(R"([{"pt": [41.5, 3.25]}, {"pt": []}])"), path);
  const std::string query = "histogram(e.pt, bins=4, range=(0, 100)), e.pt";
  fail_each([&] {
    const Dataset dataset({path, path}, [](const std::string& file) { return open_parquet(file); });
    return digest(stream_query(SplitQuery(query, "e", dataset.blank()), dataset));
  });
}

TEST_P(HostFaults, WritingParquet) { fail_writing(to_parquet); }

TEST_P(HostFaults, WritingArrow) { fail_writing(to_arrow_ipc); }

INSTANTIATE_TEST_SUITE_P(, HostFaults, testing::Bool(),
                         [](const auto& mode) { return mode.param ? "AllFromThereOn" : "OneAtATime"; });

}  // namespace
}  // namespace serrate
