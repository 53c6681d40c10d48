#include "ops/histogram/weight_sums.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <serrate/sdk/boundary.hpp>
#include <serrate/sdk/histogram.hpp>

#include "ops/histogram/exact_sum.hpp"

namespace serrate {
namespace {

using std::int64_t;

constexpr std::size_t kLimbs = SERRATE_WEIGHT_LIMBS;
constexpr int kSumExponent = -1074;

}  // namespace

WeightSums::WeightSums(std::span<const int64_t> slots) {
  std::array<int64_t, kLimbs> used{};
  for (std::size_t start = 0; start < slots.size(); start += kLimbs) {
    for (std::size_t limb = 0; limb < kLimbs; ++limb) used[limb] |= slots[start + limb];
  }
  const auto trimmed = [&used](int first, int count) {
    while (count > 0 && used[first + count - 1] == 0) --count;
    for (; count > 0 && used[first] == 0; --count) ++first;
    return Part{first, count};
  };
  sums_ = trimmed(sdk::kSumLimb, sdk::kSumLimbs);
  squares_ = trimmed(sdk::kSquareLimb, sdk::kSquareLimbs);
  limbs_.resize(slots.size() / kLimbs * (sdk::kSumLimb + sums_.count + squares_.count));
  auto next = limbs_.begin();
  for (auto slot = slots.begin(); slot != slots.end(); slot += kLimbs) {
    for (const Part part : {Part{0, sdk::kSumLimb}, sums_, squares_})
      next = std::copy_n(slot + part.first, part.count, next);
  }
}

std::span<const int64_t> WeightSums::limbs_of(std::size_t slot) const {
  const std::size_t count = sdk::kSumLimb + sums_.count + squares_.count;
  return std::span(limbs_).subspan(slot * count, count);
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
  std::vector<int64_t> slots(limbs_.size() / limbs_of(0).size() * kLimbs);
  auto next = limbs_.begin();
  for (auto slot = slots.begin(); slot != slots.end(); slot += kLimbs) {
    for (const Part part : {Part{0, sdk::kSumLimb}, sums_, squares_}) {
      std::copy_n(next, part.count, slot + part.first);
      next += part.count;
    }
  }
  return slots;
}

}  // namespace serrate
