// Random numbers and columns of values.
#include <fmt/format.h>

#include <array>
#include <cmath>
#include <limits>
#include <serrate/sdk/types.hpp>

#include "runtime/device/trace.hpp"
#include "samples.hpp"

namespace serrate::matrix {
namespace {

using std::int64_t;
using std::uint64_t;

bool is_float(serrate_dtype dtype) { return sdk::value_type(dtype) == SERRATE_FLOAT32 || dtype == SERRATE_FLOAT64; }

uint64_t float_bits(serrate_dtype dtype, double value) {
  if (dtype == SERRATE_FLOAT64) return sdk::to_word(value);
  const auto single = static_cast<float>(value);
  return dtype == SERRATE_FLOAT32 ? sdk::to_word(single) : sdk::float_to_half(single);
}

// Zeros, infinities and NaNs come first: Values::ties draws on the first kTiedValues.
constexpr int kTiedValues = 12;

std::vector<uint64_t> special_floats(serrate_dtype dtype) {
  const int fraction = dtype == SERRATE_FLOAT64 ? 52 : dtype == SERRATE_FLOAT32 ? 23 : 10;
  const uint64_t sign = uint64_t{1} << (8 * sdk::item_size(dtype) - 1);
  const uint64_t smallest_normal = uint64_t{1} << fraction;
  const uint64_t infinity = sign - smallest_normal;
  const uint64_t quiet = infinity | smallest_normal / 2;
  const uint64_t one = float_bits(dtype, 1);
  std::vector<uint64_t> magnitudes = {0,       infinity,     quiet,           quiet | 0x55,        one,
                                      1,       infinity | 1, smallest_normal, smallest_normal - 1, infinity - 1,
                                      one - 1, one + 1};
  for (const double value : {0.5, 1.5, 2.0, 2.5, 3.0, 10.0, 0.1, M_PI, M_PI_2, 88.5, 104.0, 709.5, 745.0, 65504.0}) {
    magnitudes.push_back(float_bits(dtype, value));
  }
  if (dtype != SERRATE_FLOAT16) {
    for (const double value : {65520.0, 0x1p-25, 0x1p23, 0x1p31, 0x1p32, 0x1p52, 0x1p63, 0x1p64, 1e22, 1e-30}) {
      magnitudes.insert(magnitudes.end(), {float_bits(dtype, value), float_bits(dtype, value) - 1});
    }
  }
  std::vector<uint64_t> values;
  for (const uint64_t magnitude : magnitudes) values.insert(values.end(), {magnitude, magnitude | sign});
  return values;
}

std::vector<uint64_t> special_integers(serrate_dtype dtype) {
  const uint64_t sign = uint64_t{1} << (8 * sdk::item_size(dtype) - 1);
  std::vector<uint64_t> values = {sign, sign - 1, sign + 1, 0};
  for (const uint64_t small : {1, 2, 3, 7, 63, 64, 65}) values.insert(values.end(), {small, -small});
  for (const int power : {7, 8, 15, 16, 24, 31, 32, 51, 52, 53, 62}) {
    const uint64_t value = uint64_t{1} << power;
    values.insert(values.end(), {value - 1, value, value + 1, -value, -value - 1});
  }
  // Rounding these to float32 by way of float64 gives the wrong neighbour.
  values.insert(values.end(), {0x4000004000000001U, 0x8000008000000001U});
  return values;
}

uint64_t make_value(Random& random, serrate_dtype dtype, Values kind) {
  if (dtype == SERRATE_BOOL) return random.chance(0.5) ? 0 : kind == Values::awkward ? random.between(1, 255) : 1;
  if (kind == Values::ties) return special_values(dtype)[random.between(0, kTiedValues - 1)];
  if (kind == Values::factors) {
    if (!is_float(dtype)) return random.bits() | 1;
    return float_bits(dtype, (random.chance(0.5) ? 1 : -1) * (0.99 + 0.02 * random.uniform()));
  }
  if (kind == Values::awkward && random.chance(0.4)) {
    const std::vector<uint64_t>& special = special_values(dtype);
    return random.chance(0.5) ? random.bits() : special[random.between(0, std::ssize(special) - 1)];
  }
  const int64_t magnitude = int64_t{1} << random.between(0, 12);
  if (!is_float(dtype)) return random.between(-magnitude, magnitude);
  return float_bits(dtype, (random.uniform() - 0.5) * static_cast<double>(magnitude) / 8);
}

}  // namespace

Random::Random(uint64_t seed, const std::string& stream) : state_(seed) {
  for (const char letter : stream) state_ = bits() ^ static_cast<unsigned char>(letter);
}

uint64_t Random::bits() {
  uint64_t mixed = state_ += 0x9e3779b97f4a7c15U;
  mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9U;
  mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111ebU;
  return mixed ^ (mixed >> 31);
}

int64_t Random::between(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(uniform() * static_cast<double>(high - low + 1));
}

double Random::uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }

int64_t Random::poisson(double mean) {
  const double limit = std::exp(-mean);
  int64_t count = 0;
  for (double product = uniform(); product > limit; product *= uniform()) ++count;
  return count;
}

Column::Column(serrate_dtype type, int64_t length) : dtype(type), bytes(length * sdk::item_size(type)) {}

int64_t Column::length() const { return std::ssize(bytes) / sdk::item_size(dtype); }

uint64_t Column::bits(int64_t index) const {
  uint64_t word = 0;
  std::memcpy(&word, &bytes[index * sdk::item_size(dtype)], sdk::item_size(dtype));
  return word;
}

void Column::set_bits(int64_t index, uint64_t bits) {
  std::memcpy(&bytes[index * sdk::item_size(dtype)], &bits, sdk::item_size(dtype));
}

std::string Column::describe(int64_t index) const {
  const std::string value = word_text(sdk::value_type(dtype), sdk::load_word(bytes.data(), dtype, index));
  return fmt::format("{} (0x{:0{}x})", value, bits(index), 2 * sdk::item_size(dtype));
}

std::string dtype_name(serrate_dtype dtype) { return dtype_text(dtype); }

const std::vector<uint64_t>& special_values(serrate_dtype dtype) {
  static const auto tables = [] {
    std::array<std::vector<uint64_t>, SERRATE_FLOAT16 + 1> all;
    all[SERRATE_BOOL] = {0, 1, 2, 128, 255};
    for (int k = SERRATE_INT64; k <= SERRATE_FLOAT16; ++k) {
      const auto type = static_cast<serrate_dtype>(k);
      all[k] = is_float(type) ? special_floats(type) : special_integers(type);
    }
    return all;
  }();
  return tables[dtype];
}

Column make_values(Random& random, serrate_dtype dtype, int64_t length, Values kind) {
  Column column(dtype, length);
  for (int64_t i = 0; i < length; ++i) column.set_bits(i, make_value(random, dtype, kind));
  return column;
}

Column make_flags(Random& random, int64_t length, double probability) {
  Column column(SERRATE_BOOL, length);
  for (std::uint8_t& flag : column.bytes) flag = random.chance(probability) ? 1 : 0;
  return column;
}

Column make_integers(Random& random, int64_t length, int64_t low, int64_t high) {
  std::vector<int64_t> items(length);
  for (int64_t& item : items) item = random.between(low, high);
  return {SERRATE_INT64, items};
}

}  // namespace serrate::matrix
