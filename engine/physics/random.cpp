// Random numbers from Threefry-2x64-20, of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2,
// 3".
#include <fmt/format.h>

#include <array>
#include <numbers>
#include <serrate/random.hpp>

#include "ops/table/operation.hpp"
#include "ops/traverse.hpp"

namespace serrate::random {
namespace {

using std::uint64_t;
using Words = std::array<Array, 2>;

// The second word of the generator's key, which keeps these uses of one seed independent.
enum Purpose : std::uint8_t { kUniform, kNormal, kInnerRank };

Words threefry(const Words& counter, uint64_t seed, Purpose purpose) {
  constexpr int kRounds = 20;
  constexpr std::array kRotations{16, 42, 12, 31, 16, 32, 24, 21};
  constexpr uint64_t kParity = 0x1BD11BDAA9FC1A22;
  const std::array<uint64_t, 3> schedule{seed, purpose, kParity ^ seed ^ purpose};
  Array a = counter[0] + schedule[0];
  Array b = counter[1] + schedule[1];
  for (int round = 1; round <= kRounds; ++round) {
    const int bits = kRotations[(round - 1) % kRotations.size()];
    a = a + b;
    b = (left_shift(b, bits) | right_shift(b, 64 - bits)) ^ a;
    if (round % 4 != 0) continue;
    const uint64_t injection = round / 4;
    a = a + schedule[injection % 3];
    b = b + (schedule[(injection + 1) % 3] + injection);
  }
  return {a, b};
}

// Two words for each item, from the counter {key, rank}.
Words draw(std::string_view name, const Array& key, const Options& options, Purpose purpose) {
  const Call call(name, {key, options.like.value_or(key)});
  const Content keys = without_option(call.array(0));
  if (keys.unknown() == nullptr && (keys.primitive() == nullptr || !keys.primitive()->dtype.is_integer())) {
    call.fail(ErrorKind::type, "key must have an integer for each row, not " + type_of(call[0]));
  }
  const Array rows = values_astype(wrap(call[0]), "uint64", true);
  const Array like = wrap(call.array(1));
  if (like.length() != rows.length()) {
    call.fail(ErrorKind::value, fmt::format("key has {} rows and like has {}", rows.length(), like.length()));
  }
  const int depth = list_depth(call[1]);
  if (depth < 0) call.fail(ErrorKind::type, "the items of like must all lie equally deep");

  const auto seed = static_cast<uint64_t>(options.seed);
  const auto paired = [&like](const Array& outer, int axis) -> Words {
    const Array ranks = values_astype(local_index(like, axis), "uint64");
    return {broadcast_arrays({outer, ranks}, {.right_broadcast = false})[0], ranks};
  };
  Words counter = depth == 1 ? Words{rows, zeros_like(rows)} : paired(rows, 1);
  // A list within a list gets a key of its own.
  for (int axis = 2; axis < depth; ++axis) counter = paired(threefry(counter, seed, kInnerRank)[0], axis);
  return threefry(counter, seed, purpose);
}

// The highest 53 bits, as a number in [0, 1).
Array fraction(const Array& word) { return values_astype(right_shift(word, 11), "float64") * 0x1p-53; }

}  // namespace

Array uniform(const Array& key, const Options& options) { return fraction(draw("uniform", key, options, kUniform)[0]); }

// The Box-Muller transform.
Array normal(const Array& key, const Options& options) {
  const auto [radius, turn] = draw("normal", key, options, kNormal);
  return sqrt(-2.0 * log(1.0 - fraction(radius))) * cos(2 * std::numbers::pi * fraction(turn));
}

namespace {

Options options_of(const Arguments& a) { return {a.get<std::optional<Array>>("like"), a.get<std::int64_t>("seed")}; }

const Declare kOperations{"Random numbers",
                          {
                              {.name = "uniform",
                               .parameters = {{"key", kRows}},
                               .keywords = {{"like", kRows, kNone}, {"seed", kInteger, 0}},
                               .summary = "A number in [0, 1) for each item of `like`, or else for each row.",
                               .example = {"sr.round(uniform([0, 1], like=[[7], []]), 4)", "[[0.7606], []]"},
                               .rows = kEachRow,
                               .call = calls(uniform, options_of)},
                              {.name = "normal",
                               .parameters = {{"key", kRows}},
                               .keywords = {{"like", kRows, kNone}, {"seed", kInteger, 0}},
                               .summary = "The same from the standard normal distribution.",
                               .example = {"sr.abs(normal([0, 1], like=[[7], []], seed=5)) < 9", "[[True], []]"},
                               .rows = kEachRow,
                               .call = calls(normal, options_of)},
                          }};

}  // namespace
}  // namespace serrate::random
