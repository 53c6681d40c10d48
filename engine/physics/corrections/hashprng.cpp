#include "physics/corrections/hashprng.hpp"

#include <array>

#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate::corrections {
namespace {

using std::uint64_t;

// The polar method rejects 21% of its points. All items get two tries, and the 5% that are left get the others, after
// which one item in 5e18 is still without a point.
constexpr int kTriesOfAll = 2;
constexpr int kTriesOfRest = 26;

constexpr uint64_t kPrime1 = 0x9E3779B185EBCA87;
constexpr uint64_t kPrime2 = 0xC2B2AE3D27D4EB4F;
constexpr uint64_t kPrime3 = 0x165667B19E3779F9;
constexpr uint64_t kPrime4 = 0x85EBCA77C2B2AE63;
constexpr uint64_t kPrime5 = 0x27D4EB2F165667C5;
constexpr uint64_t kPcgMultiplier = 6364136223846793005;
constexpr uint64_t kPcgIncrement = 1442695040888963407;

Operand word(uint64_t value) { return static_cast<std::int64_t>(value); }

Buffer rotate_left(const Buffer& x, int bits) { return (x << bits) | (x >> (64 - bits)); }

Buffer xxh64(const std::vector<Buffer>& words) {
  const auto constant = [&words](uint64_t value) { return word(value).like(words[0]); };
  const auto mix = [](const Buffer& lane, const Buffer& next) {
    return rotate_left(lane + next * word(kPrime2), 31) * word(kPrime1);
  };
  Buffer hash = constant(kPrime5);
  const std::size_t striped = words.size() / 4 * 4;
  if (striped > 0) {
    std::array lanes{constant(kPrime1 + kPrime2), constant(kPrime2), constant(0), constant(-kPrime1)};
    for (std::size_t k = 0; k < striped; ++k) lanes[k % 4] = mix(lanes[k % 4], words[k]);
    hash = rotate_left(lanes[0], 1) + rotate_left(lanes[1], 7) + rotate_left(lanes[2], 12) + rotate_left(lanes[3], 18);
    for (const Buffer& lane : lanes) hash = (hash ^ mix(constant(0), lane)) * word(kPrime1) + word(kPrime4);
  }
  hash = hash + word(8 * words.size());
  for (std::size_t k = striped; k < words.size(); ++k) {
    hash = rotate_left(hash ^ mix(constant(0), words[k]), 27) * word(kPrime1) + word(kPrime4);
  }
  hash = (hash ^ (hash >> 33)) * word(kPrime2);
  hash = (hash ^ (hash >> 29)) * word(kPrime3);
  return hash ^ (hash >> 32);
}

Buffer advanced(const Buffer& state) { return state * word(kPcgMultiplier) + word(kPcgIncrement); }

// The generator's next 32 bits, as a FLOAT64.
Buffer draw(Buffer& state) {
  constexpr std::int64_t kLow = 0xFFFFFFFF;
  const Buffer bits = (((state >> 18) ^ state) >> 27) & kLow;
  const Buffer rotated = ((bits | (bits << 32)) >> (state >> 59)) & kLow;
  state = advanced(state);
  return convert(convert(rotated, SERRATE_INT64), SERRATE_FLOAT64);
}

Buffer draw_uniform(Buffer& state) {
  const Buffer low = draw(state);
  return lesser((low + draw(state) * 0x1p32) * 0x1p-64, 1 - 0x1p-53);
}

// A point of the square around the unit circle.
struct Point {
  Buffer coordinate;
  Buffer radius_squared;

  Buffer is_accepted() const { return (radius_squared > 0) & (radius_squared < 1); }
};

Point draw_point(Buffer& state, Distribution distribution) {
  const bool is_coarse = distribution == Distribution::normal;
  const auto coordinate = [&] { return (is_coarse ? draw(state) * 0x1p-31 : draw_uniform(state) * 2) - 1; };
  const Buffer x = coordinate();
  const Buffer y = coordinate();
  return {is_coarse ? x : y, x * x + y * y};
}

// Moves each state past the points that are rejected, and says which have yet to find one.
Buffer skip_rejected(Buffer& state, Distribution distribution, int tries) {
  Buffer is_accepted;
  for (int k = 0; k < tries; ++k) {
    Buffer next = state;
    is_accepted = draw_point(next, distribution).is_accepted();
    state = select(is_accepted, state, next);
  }
  return ~is_accepted;
}

}  // namespace

Buffer hashed_random(const std::vector<Buffer>& inputs, Distribution distribution) {
  std::vector<Buffer> words;
  words.reserve(inputs.size());
  for (const Buffer& input : inputs) {
    words.push_back(convert(is_float(input.dtype()) ? reinterpret(input, SERRATE_INT64) : input, SERRATE_UINT64));
  }
  Buffer state = advanced(xxh64(words) + word(kPcgIncrement));
  if (distribution == Distribution::stdflat) return draw_uniform(state);

  const Buffer left = true_positions(skip_rejected(state, distribution, kTriesOfAll));
  Buffer rest = gather(state, left);
  skip_rejected(rest, distribution, kTriesOfRest);
  state = convert(scatter(convert(state, SERRATE_INT64), left, convert(rest, SERRATE_INT64)), SERRATE_UINT64);
  const auto [coordinate, radius_squared] = draw_point(state, distribution);
  return coordinate * compute(SERRATE_OP_SQRT, compute(SERRATE_OP_LOG, radius_squared) * -2 / radius_squared);
}

}  // namespace serrate::corrections
