// A plugin's copy and download_together, from one byte to 2^24 items of eight, at odd addresses.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/text.hpp"
#include "stage.hpp"

namespace serrate::matrix {
namespace {

using std::int64_t;

constexpr int64_t kMargin = 64;

// Every word differs, so bytes from a wrong address are wrong.
Column distinct_bytes(Random& random, int64_t count) {
  Column words(SERRATE_UINT64, count / 8 + 1);
  std::generate_n(words.items<std::uint64_t>(), words.length(), [&] { return random.bits(); });
  words.dtype = SERRATE_UINT8;
  words.bytes.resize(count);
  return words;
}

class Block {
 public:
  Block(const Subject& subject, int64_t size) : subject_(subject), size_(size) {
    invoke(subject, &serrate_plugin_table::allocate, size, &memory_);
  }
  ~Block() { subject_.table->release(subject_.context, memory_, size_); }
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  std::uint8_t* at(int64_t offset) const { return static_cast<std::uint8_t*>(memory_) + offset; }

 private:
  const Subject& subject_;
  int64_t size_;
  void* memory_ = nullptr;
};

void check_guard(Trial& trial, const Subject& subject, const std::string& what, const GuardedBytes& host) {
  if (const auto byte = host.trespass()) {
    trial.fail(subject,
               fmt::format("{}: host memory was read or written, at byte {} of {}", what, *byte, host.bytes().size()));
  }
}

// Sends bytes to the middle of one block, copies them to the middle of another, and fetches both with their margins.
void check_copies(Trial& trial, const Subject& subject, int64_t size, Side side, Random random) {
  const auto copy = [&](void* to, const void* from, int64_t bytes, serrate_copy_kind kind) {
    invoke(subject, &serrate_plugin_table::copy, to, from, bytes, kind);
  };
  const Column sent = distinct_bytes(random, size);
  const int64_t whole = size + 2 * kMargin;
  const Block blocks[] = {{subject, whole}, {subject, whole}};
  const int64_t starts[] = {side == Side::end ? kMargin : random.between(1, kMargin), kMargin - size % 8};
  Column expected(SERRATE_UINT8, whole);
  for (const Block& block : blocks) copy(block.at(0), expected.bytes.data(), whole, SERRATE_COPY_FROM_HOST);
  {
    const GuardedBytes source(size, side);
    std::ranges::copy(sent.bytes, source.bytes().begin());
    copy(blocks[0].at(starts[0]), source.bytes().data(), size, SERRATE_COPY_FROM_HOST);
    // The source may be reused at once.
    std::ranges::fill(source.bytes(), std::uint8_t{0x7f});
    check_guard(trial, subject, counted(size, "byte") + " from the host", source);
  }
  copy(blocks[1].at(starts[1]), blocks[0].at(starts[0]), size, SERRATE_COPY_WITHIN);
  for (const int k : {1, 0}) {
    const GuardedBytes fetched(whole, side);
    std::ranges::fill(fetched.bytes(), kUnwritten);
    copy(fetched.bytes().data(), blocks[k].at(0), whole, SERRATE_COPY_TO_HOST);
    Column actual(SERRATE_UINT8, 0);
    actual.bytes.assign(fetched.bytes().begin(), fetched.bytes().end());
    std::ranges::fill(expected.bytes, std::uint8_t{0});
    std::ranges::copy(sent.bytes, expected.bytes.begin() + starts[k]);
    const std::string what =
        fmt::format("{} from the host{} to byte {} and back, with the source overwritten on return",
                    counted(size, "byte"), k == 1 ? ", within" : "", starts[k]);
    check_guard(trial, subject, what, fetched);
    trial.expect_same(subject, what, actual, expected);
  }
}

// Ranges of these sizes arrive next to each other, the last against a guard page.
void check_ranges(Trial& trial, const Subject& subject, const std::vector<int64_t>& sizes, Random random) {
  if (subject.table->download_together == nullptr) return;
  const Column sent = distinct_bytes(random, std::ranges::max(sizes) + 4099);
  const Block block(subject, sent.length());
  invoke(subject, &serrate_plugin_table::copy, block.at(0), sent.bytes.data(), sent.length(), SERRATE_COPY_FROM_HOST);
  const GuardedBytes fetched(std::accumulate(sizes.begin(), sizes.end(), int64_t{0}), Side::end);
  std::ranges::fill(fetched.bytes(), kUnwritten);
  Column expected(SERRATE_UINT8, 0);
  std::vector<serrate_download> ranges;
  for (const int64_t size : sizes) {
    const int64_t start = random.between(0, sent.length() - size);
    ranges.push_back({block.at(start), fetched.bytes().data() + expected.length(), static_cast<std::size_t>(size)});
    expected.bytes.insert(expected.bytes.end(), sent.bytes.begin() + start, sent.bytes.begin() + start + size);
  }
  invoke(subject, &serrate_plugin_table::download_together, ranges.data(), ranges.size());
  Column actual(SERRATE_UINT8, 0);
  actual.bytes.assign(fetched.bytes().begin(), fetched.bytes().end());
  const std::string what = fmt::format("{} ranges of up to {} bytes together", sizes.size(), std::ranges::max(sizes));
  check_guard(trial, subject, what, fetched);
  trial.expect_same(subject, what, actual, expected);
}

// Each subject gets the same bytes, so that a failure recurs when it runs alone.
void check_sizes(Trial& trial, std::span<const Subject> subjects, const std::vector<int64_t>& sizes) {
  for (const Subject& subject : subjects) {
    for (const int64_t size : sizes) {
      for (const Side side : {Side::end, Side::start}) check_copies(trial, subject, size, side, trial.random);
      check_ranges(trial, subject, {8, size, 3}, trial.random);
    }
    subject.table->trim(subject.context);
  }
}

void check_lengths(Trial& trial) {
  std::vector<int64_t> sizes{1, 2, 3};
  for (int64_t power = 8; power <= 32768; power *= 2) sizes.insert(sizes.end(), {power - 1, power, power + 1});
  check_sizes(trial, trial.subjects, sizes);
  for (const Subject& subject : trial.subjects)
    check_ranges(trial, subject, std::vector<int64_t>(65537, 5), trial.random);
}

const bool kRegistered = [] {
  for (const int power : {16, 20, 21, 24}) {
    const auto body = [power](Trial& trial) {
      const int64_t count = int64_t{1} << power;
      if (power < 21) return check_sizes(trial, trial.subjects, {count - 1, count, count + 1, 8 * count + 8});
      check_sizes(trial, {&trial.fastest(), 1}, {count, count + 4099, 8 * (count + 4099)});
    };
    add_case({.cell = "copy", .part = fmt::format("2^{}/items", power), .runs_alone = power > 21, .body = body});
  }
  return add_case({.cell = "copy", .part = "lengths", .body = check_lengths});
}();

}  // namespace
}  // namespace serrate::matrix
