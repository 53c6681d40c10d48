// A run and a block make one 64-bit key. The ranges become ascending edges, and a key is certified if an odd number of
// edges are at or below it.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <serrate/corrections.hpp>

#include "base/text.hpp"
#include "layout/take.hpp"
#include "ops/broadcast.hpp"
#include "physics/corrections/document.hpp"
#include "physics/corrections/tables.hpp"

namespace serrate {
namespace {

using corrections::Entry;
using std::int64_t;

constexpr int kBlockBits = 32;
constexpr int64_t kLastBlock = (int64_t{1} << kBlockBits) - 1;
// So that the key after its last block is an int64 too.
constexpr int64_t kLastRun = INT32_MAX - 1;

int64_t read_run(const Entry& root, const std::string& key) {
  int64_t run = -1;
  const char* end = std::from_chars(key.data(), key.data() + key.size(), run).ptr;
  if (end != key.data() + key.size() || run < 0 || run > kLastRun) {
    root.fail(fmt::format("{} is not a run number from 0 to {}", quote(key), kLastRun));
  }
  return run;
}

}  // namespace

LumiMask LumiMask::from_file(const std::string& path) { return from_string(corrections::file_bytes(path), path); }

LumiMask LumiMask::from_string(std::string_view text, const std::string& name) {
  const Entry root = Entry::parse(text, name);
  std::vector<std::pair<int64_t, int64_t>> ranges;
  for (const std::string& key : root.keys()) {
    const int64_t start = read_run(root, key) << kBlockBits;
    for (const Entry& range : root[key].items()) {
      const std::vector<Entry> ends = range.items();
      if (ends.size() != 2) range.fail("a range is a list of its first and last block");
      const int64_t first = ends[0].integer();
      const int64_t last = ends[1].integer();
      if (first < 0 || first > last || last > kLastBlock) {
        range.fail(fmt::format("[{}, {}] is not an ascending range within 0 to {}", first, last, kLastBlock));
      }
      ranges.emplace_back(start + first, start + last + 1);
    }
  }
  std::ranges::sort(ranges);
  std::vector<int64_t> edges;
  for (const auto& [begin, end] : ranges) {
    if (edges.empty() || begin > edges.back()) edges.insert(edges.end(), {begin, end});
    edges.back() = std::max(edges.back(), end);
  }
  return LumiMask(std::make_shared<const std::vector<int64_t>>(std::move(edges)));
}

Array LumiMask::operator()(const Array& runs, const Array& lumis) const {
  const Call call("LumiMask", {runs, lumis});
  const auto action = [&](const Contents& contents, const Place&) {
    const auto given_runs = as_numbers(contents[0], SERRATE_INT64);
    const auto given_blocks = as_numbers(contents[1], SERRATE_INT64);
    if (!given_runs || !given_blocks) return Contents();
    for (const Dtype& dtype : {given_runs->dtype, given_blocks->dtype}) {
      if (!dtype.is_integer()) call.fail(ErrorKind::type, "runs and blocks are integers, not " + dtype.name());
    }
    const Buffer run = convert(given_runs->data, SERRATE_INT64);
    const Buffer block = convert(given_blocks->data, SERRATE_INT64);
    const Buffer rank =
        corrections::rank_in<int64_t>({*edges_}, filled(call.device(), 0, run.length()), (run << kBlockBits) | block);
    return Contents{make_numbers(equal((run | block) >> kBlockBits, 0) & equal(rank & 1, 1))};
  };
  return call.result(Broadcast{.action = action, .enters_records = false}.run(call)[0]);
}

}  // namespace serrate
