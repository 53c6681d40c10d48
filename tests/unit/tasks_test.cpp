// The pool of host threads.
#include "base/tasks.hpp"

#include <set>

#include "base/cancellation.hpp"
#include "support.hpp"

namespace serrate {
namespace {

TEST(Tasks, EachIndexRunsOnceAlsoWhenThreadsRace) {
  race([](int thread) {
    const ThreadCount count(1 + thread % 3);
    std::vector<int> calls(500);
    for_each_in_parallel(500, [&](int index) { ++calls[index]; });
    EXPECT_THAT(calls, testing::Each(1));
  });
}

TEST(Tasks, AsManyRunAtOnceAsTheThreadCountAndNoMore) {
  const ThreadCount count(3);
  std::latch first_three(3);
  std::atomic<int> running = 0;
  for_each_in_parallel(200, [&](int index) {
    EXPECT_LE(++running, 3);
    if (index < 3) first_three.arrive_and_wait();
    std::this_thread::yield();
    --running;
  });
}

TEST(Tasks, ACountOfOneKeepsToTheCallingThread) {
  const ThreadCount count(1);
  std::set<std::thread::id> threads;
  for_each_in_parallel(20, [&](int /*index*/) { threads.insert(std::this_thread::get_id()); });
  EXPECT_THAT(threads, testing::ElementsAre(std::this_thread::get_id()));
}

TEST(Tasks, TheFailureOfTheLowestIndexIsThrown) {
  const ThreadCount count(4);
  const auto fail = [](int index) {
    if (index >= 7) throw Error(ErrorKind::value, std::to_string(index));
  };
  for (int round = 0; round < 50; ++round) EXPECT_EQ(error_of([&] { for_each_in_parallel(100, fail); }), "7");
}

TEST(Tasks, MoreTasksThanThreadsCanWaitForOthers) {
  std::atomic<int> calls = 0;
  std::latch all_begun(6);
  const auto outer = [&](int /*index*/) {
    const ThreadCount count(2);
    all_begun.arrive_and_wait();
    for_each_in_parallel(10, [&](int /*index*/) { ++calls; });
  };
  const ThreadCount count(2);
  Tasks(6, outer, TaskKind::nesting).finish();
  EXPECT_EQ(calls, 60);
}

TEST(Tasks, NoCallBeginsOnceTheCallersTokenIsCancelled) {
  const ThreadCount count(2);
  const CancellationToken token;
  const CancellationScope scope(token);
  std::atomic<int> calls = 0;
  const auto cancel = [&](int /*index*/) {
    ++calls;
    token.cancel();
  };
  EXPECT_EQ(error_of([&] { for_each_in_parallel(1000, cancel); }), "cancelled");
  EXPECT_LE(calls, 2);
}

}  // namespace
}  // namespace serrate
