// The cancellation token: what it stops, and what it leaves usable.
#include <sys/time.h>
#include <serrate/cancellation.hpp>
#include <serrate/files.hpp>
#include <serrate/stream.hpp>

#include <csignal>
#include <fstream>
#include <future>
#include <numeric>
#include <thread>

#include "support.hpp"

namespace serrate {
namespace {

namespace fs = std::filesystem;

Array counting(std::size_t length, const Backend& backend = {}) {
  std::vector<double> values(length);
  std::iota(values.begin(), values.end(), 0.0);
  return to_backend(from_host(host_buffer(values)), backend);
}

// One kernel on length² items, in little memory.
std::string sum_of_sines(const Array& x) { return json_of("sum(sin(x[:, newaxis] * x[newaxis, :]))", {{"x", x}}); }

bool is_cancelled(const CancellationToken& token, const std::function<void()>& work) {
  const CancellationScope scope(token);
  try {
    work();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::cancelled) << error.what();
    return true;
  }
  return false;
}

// Whether the work stops when a signal handler cancels it. The signal comes after 20 ms of the process's own processor
// time, so a busy machine does not move it.
bool stops_midway(const std::function<void()>& work) {
  static std::atomic<const CancellationToken*> current;
  const CancellationToken token;
  current = &token;
  const auto previous = std::signal(SIGVTALRM, [](int /*signal*/) { current.load()->cancel(); });
  const itimerval soon{.it_interval = {}, .it_value = {.tv_sec = 0, .tv_usec = 20'000}};
  setitimer(ITIMER_VIRTUAL, &soon, nullptr);
  const bool has_stopped = is_cancelled(token, work);
  const itimerval never{};
  setitimer(ITIMER_VIRTUAL, &never, nullptr);
  std::signal(SIGVTALRM, previous);
  return has_stopped;
}

std::string repeated(std::string_view text, int count) {
  std::string all;
  for (int k = 0; k < count; ++k) all += text;
  return all;
}

TEST(Cancelling, AThreadThatWaitsForAnothersWorkStillStops) {
  std::promise<void> has_begun, may_end;
  const Generator slow = [&] {
    has_begun.set_value();
    may_end.get_future().wait();
    return host_buffer(std::vector{1.0});
  };
  const Array x =
      from_buffers(R"({"class": "NumpyArray", "primitive": "float64", "form_key": "x"})", 1, {{"x-data", slow}});
  std::thread first([&x] { materialize(x); });
  has_begun.get_future().wait();
  const CancellationToken token;
  token.cancel();
  EXPECT_TRUE(is_cancelled(token, [&x] { materialize(x); }));
  may_end.set_value();
  first.join();
  EXPECT_EQ(to_json(x.to_list()), "[1.0]");
}

class Cancellation : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "/serrate cancellation XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder = pattern;
    path = folder / "file";
  }
  void TearDown() override { fs::remove_all(folder); }

  fs::path folder;
  fs::path path;
};

TEST_F(Cancellation, CopiesShareOneFlag) {
  const CancellationToken token;
  const std::vector copies{token, CancellationToken()};
  EXPECT_FALSE(copies[0].is_cancelled());
  token.cancel();
  EXPECT_TRUE(copies[0].is_cancelled());
  EXPECT_FALSE(copies[1].is_cancelled());
}

TEST_F(Cancellation, ACancelledTokenLaunchesNoKernelAndLeavesTheArrayUsable) {
  const Array x = counting(4) * 2;
  const CancellationToken token;
  token.cancel();
  const Activity before = x.backend().activity();
  EXPECT_TRUE(is_cancelled(token, [&] { materialize(x); }));
  EXPECT_EQ((x.backend().activity() - before).total_launches(), 0);
  EXPECT_EQ(to_json(x), "[0.0, 2.0, 4.0, 6.0]");
}

TEST_F(Cancellation, OnlyTheInnermostScopeCounts) {
  const CancellationToken outer;
  outer.cancel();
  EXPECT_TRUE(is_cancelled(outer, [] {
    EXPECT_FALSE(is_cancelled({}, [] { materialize(counting(3) + 1); }));
    materialize(counting(3) + 1);
  }));
}

TEST_F(Cancellation, AKernelThatWouldTakeHoursStops) {
  for (const char* backend : {"reference", "cpu"}) {
    const Array x = counting(4'000'000, backend);
    EXPECT_TRUE(stops_midway([&] { sum_of_sines(x); })) << backend;
    EXPECT_EQ(json_of("sum(x[:4])", {{"x", x}}), "6.0") << backend;
  }
}

TEST_F(Cancellation, AnotherThreadsKernelsOnTheSameBackendGiveTheirResult) {
  const Array small = counting(200, "reference");
  const Array large = counting(1'000'000, "reference");
  const std::string expected = sum_of_sines(small);
  std::atomic<int> rounds = 0;
  const std::jthread other([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++rounds) EXPECT_EQ(sum_of_sines(small), expected);
  });
  for (int stops = 0; stops < 5; ++stops) {
    EXPECT_TRUE(stops_midway([&] { sum_of_sines(large); }));
    // A stop makes the other thread's kernel start again, so it gets time to finish.
    for (const int before = rounds; rounds == before;) std::this_thread::yield();
  }
}

// Reading to the end would give another error.
TEST_F(Cancellation, ReadingJsonStopsBeforeItsEnd) {
  for (const std::string& text : {repeated("[[], {}]\n", 2'000'000) + "]", "[" + repeated("[{}],", 4'000'000) + "?]"}) {
    EXPECT_TRUE(stops_midway([&] { from_json(text); }));
  }
}

TEST_F(Cancellation, MakingValuesAndTextStops) {
  const Array one_row = materialize(counting(4'000'000)[NewAxis{}]);
  EXPECT_TRUE(stops_midway([&] { to_json(one_row); }));
}

TEST_F(Cancellation, WritingStopsAndLeavesTheOldFile) {
  std::ofstream(path) << "old";
  const Array x = materialize(sin(counting(8'000'000)));
  EXPECT_TRUE(stops_midway([&] { to_parquet(x, path); }));
  const CancellationToken token;
  token.cancel();
  EXPECT_TRUE(is_cancelled(token, [&] { write_text_file(path, "new"); }));
  EXPECT_EQ(fs::file_size(path), 3);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

TEST_F(Cancellation, AWriterCanBeDroppedWhereverItStops) {
  // Small batches wait in memory for their row group, and large ones go straight to the file.
  for (const auto create : {create_parquet, create_arrow_ipc}) {
    for (const std::size_t rows : {1000, 300'000}) {
      const Array x = zip({counting(rows), counting(rows) * 2});
      for (int batches = 0; batches < 3; ++batches) {
        const CancellationToken token;
        EXPECT_TRUE(is_cancelled(token, [&] {
          const auto writer = create(path);
          for (int batch = 0; batch < 2; ++batch) {
            ArrowSchema schema{};
            ArrowArray table{};
            to_arrow(x, &schema, &table, true);
            if (batch == batches) token.cancel();
            writer->write(&schema, &table);
          }
          token.cancel();
          writer->commit();
        }));
        EXPECT_TRUE(fs::is_empty(folder));
      }
    }
  }
}

TEST_F(Cancellation, AColumnWhoseReadingStoppedCanBeReadAgain) {
  // The page decoder reads the first, and Arrow the second.
  for (const char* dtype : {"float64", "int16"}) {
    const std::map<std::string, Array> inputs{{"x", counting(600'000)}};
    const Array x = std::get<Array>(run_query("values_astype(x % 999, '" + std::string(dtype) + "')", inputs).value);
    to_parquet(x, path);
    const Array read = from_parquet(path);
    const CancellationToken token;
    token.cancel();
    EXPECT_TRUE(is_cancelled(token, [&] { materialize(read); })) << dtype;
    EXPECT_TRUE(read.is_virtual());
    EXPECT_EQ(digest(read), digest(x)) << dtype;
  }
}

TEST_F(Cancellation, AStreamStopsTheKernelsOfItsParts) {
  to_parquet(from_regular(counting(1'000'000)[NewAxis{}]), path);
  std::atomic<int> opened = 0;
  const Dataset dataset(std::vector<std::string>(100, path), [&](const std::string& file) {
    ++opened;
    return open_parquet(file);
  });
  const SplitQuery query("a, b = unzip(combinations(x, 2))\nsum(sin(a * b), axis=1)", "x", dataset.blank());
  opened = 0;
  const CancellationToken token;
  int reports = 0;
  const auto cancel_later = [&](const Progress& /*progress*/) {
    if (++reports == 2) token.cancel();
  };
  EXPECT_TRUE(
      is_cancelled(token, [&] { stream_query(query, dataset, {.progress = cancel_later, .parts_at_once = 3}); }));
  EXPECT_LE(opened, 3);
}

}  // namespace
}  // namespace serrate
