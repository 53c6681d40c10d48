#include "ops/histogram/weight_sums.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <serrate/sdk/boundary.hpp>
#include <serrate/sdk/histogram.hpp>

#include "ops/histogram/exact_sum.hpp"
#include "ops/order/lookup.hpp"

namespace serrate {
namespace {

using std::int64_t;

constexpr std::size_t kLimbs = SERRATE_WEIGHT_LIMBS;
constexpr int kSumExponent = -1074;

std::array<int64_t, kLimbs> used_limbs(std::span<const int64_t> slots) {
  std::array<int64_t, kLimbs> used{};
  for (std::size_t start = 0; start < slots.size(); start += kLimbs) {
    for (std::size_t limb = 0; limb < kLimbs; ++limb) used[limb] |= slots[start + limb];
  }
  return used;
}

}  // namespace

WeightSums::WeightSums(std::size_t slot_count, Part sums, Part squares)
    : sums_(sums), squares_(squares), limbs_(slot_count * width()) {}

WeightSums::WeightSums(std::span<const int64_t> slots)
    : WeightSums(with_room_for(slots.size() / kLimbs, used_limbs(slots))) {
  add(slots, {sdk::kSumLimb, sdk::kSumLimbs}, {sdk::kSquareLimb, sdk::kSquareLimbs});
}

Buffer WeightSums::uses_of_limbs(const Buffer& slots) {
  const Buffer limb = iota(slots.device(), slots.length()) % SERRATE_WEIGHT_LIMBS;
  return count_each(choose(differs(slots, 0), limb, -1), SERRATE_WEIGHT_LIMBS);
}

WeightSums::WeightSums(const Buffer& slots, std::span<const int64_t> uses)
    : WeightSums(with_room_for(slots.length().get() / kLimbs, uses)) {
  const Buffer index = iota(slots.device(), std::ssize(limbs_));
  const auto kept = static_cast<int64_t>(width());
  const Buffer place = index % kept;
  const int first_square = sdk::kSumLimb + sums_.count;
  const Buffer skipped = choose(place < first_square, sums_.first - sdk::kSumLimb, squares_.first - first_square);
  const Buffer limb = select(place < sdk::kSumLimb, place, place + skipped);
  const HostItems items = read(gather(slots, index / kept * SERRATE_WEIGHT_LIMBS + limb));
  add({items.as<int64_t>(), limbs_.size()}, sums_, squares_);
}

WeightSums WeightSums::with_room_for(std::size_t slot_count, std::span<const int64_t> used) {
  // One more limb takes the carries, and then has room for any number of additions.
  const auto trimmed = [used](int first, int count) {
    const int end = first + count;
    while (count > 0 && used[first + count - 1] == 0) --count;
    for (; count > 0 && used[first] == 0; --count) ++first;
    return Part{first, count == 0 ? 0 : std::min(count + 1, end - first)};
  };
  return {slot_count, trimmed(sdk::kSumLimb, sdk::kSumLimbs), trimmed(sdk::kSquareLimb, sdk::kSquareLimbs)};
}

std::size_t WeightSums::width() const { return sdk::kSumLimb + sums_.count + squares_.count; }

std::span<const int64_t> WeightSums::limbs_of(std::size_t slot) const {
  return std::span(limbs_).subspan(slot * width(), width());
}

void WeightSums::add(std::span<const int64_t> limbs, Part sums, Part squares) {
  const int64_t* given = limbs.data();
  int64_t* own = limbs_.data();
  const auto add_part = [&](Part to, Part from, bool carries) {
    const int end = std::min(to.first + to.count, from.first + from.count);
    for (int k = std::max(to.first, from.first); k < end; ++k) own[k - to.first] += given[k - from.first];
    if (carries && to.count > 0) carry_limbs({own, own + to.count});
    own += to.count;
    given += from.count;
  };
  for (std::size_t left = slot_count(); left > 0; --left) {
    add_part({0, sdk::kSumLimb}, {0, sdk::kSumLimb}, false);
    add_part(sums_, sums, true);
    add_part(squares_, squares, true);
  }
}

WeightSums WeightSums::operator+(const WeightSums& other) const {
  const auto covering = [](Part a, Part b) {
    if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
    const int first = std::min(a.first, b.first);
    return Part{first, std::max(a.first + a.count, b.first + b.count) - first};
  };
  WeightSums total(slot_count(), covering(sums_, other.sums_), covering(squares_, other.squares_));
  for (const WeightSums* term : {this, &other}) total.add(term->limbs_, term->sums_, term->squares_);
  return total;
}

double WeightSums::sum(std::size_t slot) const {
  const sdk::DefaultFloatMode mode;
  const auto limbs = limbs_of(slot);
  const bool up = limbs[sdk::kPositiveInfinityLimb] != 0;
  const bool down = limbs[sdk::kNegativeInfinityLimb] != 0;
  if (limbs[sdk::kNanLimb] != 0 || (up && down)) return sdk::canonical_nan<double>();
  if (up || down) return up ? HUGE_VAL : -HUGE_VAL;
  return round_limbs(limbs.subspan(sdk::kSumLimb, sums_.count), kSumExponent + 32 * (sums_.first - sdk::kSumLimb));
}

double WeightSums::sum_of_squares(std::size_t slot) const {
  const sdk::DefaultFloatMode mode;
  const auto limbs = limbs_of(slot);
  if (limbs[sdk::kNanLimb] != 0) return sdk::canonical_nan<double>();
  if (limbs[sdk::kPositiveInfinityLimb] != 0 || limbs[sdk::kNegativeInfinityLimb] != 0) return HUGE_VAL;
  return round_limbs(limbs.last(squares_.count), 2 * kSumExponent + 32 * (squares_.first - sdk::kSquareLimb));
}

std::vector<int64_t> WeightSums::whole_slots() const {
  WeightSums whole(slot_count(), {sdk::kSumLimb, sdk::kSumLimbs}, {sdk::kSquareLimb, sdk::kSquareLimbs});
  whole.add(limbs_, sums_, squares_);
  return std::move(whole.limbs_);
}

}  // namespace serrate
