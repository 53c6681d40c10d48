#include "ops/ufunc/strings.hpp"

#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

Buffer bytes(const List& strings, const Buffer& at) { return gather(strings.content.primitive()->data, at); }

Buffer compare_bytes(const List& a, const List& b) {
  const Buffer shared = lesser(a.lists->counts(), b.lists->counts());
  const ListsPtr pairs = Lists::from_counts(shared);
  const auto paired = [&](const List& strings) {
    return bytes(strings, pairs->spread(strings.lists->starts()) + pairs->ranks());
  };
  const Buffer first =
      reduce(SERRATE_REDUCE_MIN, choose(differs(paired(a), paired(b)), pairs->ranks(), INT64_MAX), pairs->offsets());
  const auto deciding = [&](const List& strings) {
    return select(first < shared,
                  convert(bytes(strings, strings.lists->starts() + lesser(first, shared)), SERRATE_INT64),
                  strings.lists->counts());
  };
  return deciding(a) - deciding(b);
}

}  // namespace

Buffer equal_strings(const List& a, const List& b, const std::string* literal) {
  // Their lengths and last bytes tell most strings apart, and only the rest are compared byte by byte.
  const Buffer counts = a.lists->counts();
  const Buffer last = bytes(a, a.lists->stops() - 1);
  const Buffer alike = true_positions(
      literal != nullptr && !literal->empty()
          ? equal(counts, std::ssize(*literal)) & equal(last, static_cast<std::uint8_t>(literal->back()))
          : equal(counts, b.lists->counts()) & (equal(counts, 0) | equal(last, bytes(b, b.lists->stops() - 1))));
  const ListsPtr pairs = Lists::from_counts(gather(counts, alike));
  const auto paired = [&](const List& strings) {
    return bytes(strings, pairs->spread(gather(strings.lists->starts(), alike)) + pairs->ranks());
  };
  const Buffer same = reduce(SERRATE_REDUCE_MAX, paired(a) ^ paired(b), pairs->offsets()) <= 0;
  return scatter(filled(counts.device(), 0, counts.length()), alike, convert(same, SERRATE_INT64)) > 0;
}

Buffer compare_strings(const List& a, const List& b) {
  // Their first two bytes order most strings, and only the rest are compared byte by byte.
  const auto head = [](const List& strings) {
    const auto byte = [&](int rank) {
      const Buffer value = convert(bytes(strings, strings.lists->starts() + rank), SERRATE_INT64);
      return choose(strings.lists->counts() > rank, value, -1);
    };
    return (byte(0) << 9) + byte(1);
  };
  const Buffer rough = head(a) - head(b);
  const Buffer alike = true_positions(equal(rough, 0));
  const auto tied = [&alike](const List& strings) {
    return List{strings.lists->irregular()->take(alike), strings.content};
  };
  return scatter(rough, alike, compare_bytes(tied(a), tied(b)));
}

}  // namespace serrate
