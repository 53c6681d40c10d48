#include "layout/time.hpp"

#include <serrate/error.hpp>

#include "runtime/graph/expression.hpp"

namespace serrate {
namespace {

using std::int64_t;

// The Gregorian calendar repeats after 400 years. Counting years from March puts the leap day last.
constexpr int64_t kDaysInCycle = 146'097;
constexpr int64_t kDaysFromYearZero = 719'468;
constexpr int64_t kMonthsFromYearZero = 1970 * 12 - 2;
// Beyond this the calendar's arithmetic could overflow. It is 10^15 years, in months.
constexpr int64_t kFarthestDate = int64_t{1} << 54;

bool is_calendar_unit(const std::string& unit) { return unit.ends_with('Y') || unit.ends_with('M'); }

Buffer days_before(const Buffer& year) { return year * 365 + year / 4 - year / 100 + year / 400; }

// From March on, every five months have 153 days.
Buffer days_from_months(const Buffer& months) {
  const Buffer shifted = months + kMonthsFromYearZero;
  return days_before(shifted / 12) + (shifted % 12 * 153 + 2) / 5 - kDaysFromYearZero;
}

Buffer months_from_days(const Buffer& days) {
  const Buffer shifted = days + kDaysFromYearZero;
  // The mean length of a year gives the year, or the next one.
  const Buffer guess = (shifted + 2) * 400 / kDaysInCycle;
  const Buffer year = select(days_before(guess) > shifted, guess - 1, guess);
  return year * 12 + ((shifted - days_before(year)) * 5 + 2) / 153 - kMonthsFromYearZero;
}

struct Ticks {
  Buffer count;
  Buffer overflows = {};

  void limit(int64_t most) {
    const Buffer outside = (count > most) | (count < -most);
    overflows = overflows ? overflows | outside : outside;
  }

  void rescale(const std::string& from, const std::string& to) {
    const std::string common = common_unit(from, to);
    if (const int64_t factor = units_in(from, common).value_or(1); factor != 1) {
      limit(INT64_MAX / factor);
      count = count * factor;
    }
    if (const int64_t divisor = units_in(to, common).value_or(1); divisor != 1) count = count / divisor;
  }
};

}  // namespace

ConvertedTime convert_time(const Primitive& time, const Dtype& dtype) {
  const std::string& from = time.dtype.unit;
  if (time.dtype.family != dtype.family || from == dtype.unit || from.empty() || dtype.unit.empty()) {
    return {{dtype, time.data}};
  }
  Ticks ticks{time.data};
  if (const bool from_months = is_calendar_unit(from);
      dtype.family == Dtype::Family::datetime && from_months != is_calendar_unit(dtype.unit)) {
    ticks.rescale(from, from_months ? "M" : "D");
    ticks.limit(kFarthestDate);
    ticks.count = from_months ? days_from_months(ticks.count) : months_from_days(ticks.count);
    ticks.rescale(from_months ? "D" : "M", dtype.unit);
  } else {
    ticks.rescale(from, dtype.unit);
  }
  const Buffer known = differs(time.data, kNotATime);
  return {{dtype, select(known, ticks.count, time.data)}, ticks.overflows ? ticks.overflows & known : Buffer()};
}

std::optional<std::string> unit_for_both(const Dtype& a, const Dtype& b) {
  const bool differ = !a.unit.empty() && !b.unit.empty() && is_calendar_unit(a.unit) != is_calendar_unit(b.unit);
  // A month begins on a day, but has no length in days.
  const auto countable = [differ](const Dtype& dtype) {
    return differ && dtype.family == Dtype::Family::datetime && is_calendar_unit(dtype.unit) ? "D" : dtype.unit;
  };
  try {
    return common_unit(countable(a), countable(b));
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace serrate
