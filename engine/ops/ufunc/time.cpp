// Ufuncs on datetimes and timedeltas, which kernels see as INT64 ticks. NaT spreads like NaN.
#include "layout/time.hpp"
#include "layout/take.hpp"
#include "ops/types/exact.hpp"
#include "ops/ufunc/ufunc.hpp"

namespace serrate {
namespace {

using Family = Dtype::Family;

bool is_span(const Primitive& x) { return x.dtype.family == Family::timedelta; }
bool is_date(const Primitive& x) { return x.dtype.family == Family::datetime; }
bool is_whole(const Primitive& x) { return x.dtype.is_integer() || x.dtype.is_bool(); }
Buffer known(const Primitive& x) { return differs(x.data, kNotATime); }

std::optional<Primitive> unary(const Ufunc& ufunc, const Primitive& x) {
  if (ufunc.name == "isnan") return Primitive{SERRATE_BOOL, ~known(x)};
  if (ufunc.name == "isfinite") return Primitive{SERRATE_BOOL, known(x)};
  if (ufunc.name == "isinf") return Primitive{SERRATE_BOOL, ufunc.function(x.data, x.data)};
  if (ufunc.name == "sign" && is_span(x))
    return Primitive{x.dtype, select(known(x), ufunc.function(x.data, x.data), x.data)};
  // The lowest integer is its own negative, so NaT stays.
  const bool applies = is_span(x) && (ufunc.name == "negative" || ufunc.name == "positive" || ufunc.name == "abs");
  return applies ? std::optional(Primitive{x.dtype, ufunc.function(x.data, x.data)}) : std::nullopt;
}

// A timedelta times or over a number, rounded towards zero.
ConvertedTime scale(const Primitive& span, const Primitive& number, bool divides) {
  const Buffer ticks = convert(span.data, SERRATE_FLOAT64);
  const Buffer factor = convert(number.data, SERRATE_FLOAT64);
  const Buffer real = divides ? ticks / factor : ticks * factor;
  const Buffer size = compute(SERRATE_OP_ABS, real);
  if (!is_whole(number)) {
    // As in NumPy, NaN and the infinities become NaT.
    return {{span.dtype, choose(known(span) & (size < 0x1p63), convert(real, SERRATE_INT64), kNotATime)},
            known(span) & (size >= 0x1p63) & (size < __builtin_inf())};
  }
  const Buffer by = convert(number.data, SERRATE_INT64);
  if (divides) {
    const Buffer quotient = (span.data - compute(SERRATE_OP_FMOD, span.data, by)) / by;
    return {{span.dtype, choose(known(span) & differs(by, 0), quotient, kNotATime)}};
  }
  // A product that has wrapped is far from the one in floats.
  const Buffer product = span.data * by;
  const Buffer wraps = compute(SERRATE_OP_ABS, real - convert(product, SERRATE_FLOAT64)) > 0x1p62;
  return {{span.dtype, choose(known(span), product, kNotATime)}, known(span) & (wraps | equal(product, kNotATime))};
}

}  // namespace

std::optional<Primitive> compute_time_ufunc(const Ufunc& ufunc, const Primitive& a, const Primitive& b,
                                            const Place& place) {
  const std::string_view name = ufunc.name;
  if (ufunc.arity == 1) return unary(ufunc, a);
  const auto is_real = [](const Primitive& x) { return x.dtype.family == Family::real; };
  if (name == "multiply" && is_span(b) && is_real(a)) return checked_time(scale(b, a, false), place);
  if ((name == "multiply" || name == "divide" || name == "floor_divide") && is_span(a) && is_real(b)) {
    return checked_time(scale(a, b, name != "multiply"), place);
  }
  if ((!a.dtype.is_time() && !is_whole(a)) || (!b.dtype.is_time() && !is_whole(b))) return std::nullopt;

  // Where there is none, common_unit says why.
  const auto shared = unit_for_both(a.dtype, b.dtype);
  const std::string unit = shared ? *shared : common_unit(a.dtype.unit, b.dtype.unit);
  const Dtype date(SERRATE_INT64, Family::datetime, unit);
  const Dtype span(SERRATE_INT64, Family::timedelta, unit);
  const auto in_unit = [&](const Primitive& given) {
    return convert_exactly(given, is_date(given) ? date : span, place);
  };
  const Primitive x = in_unit(a);
  const Primitive y = in_unit(b);
  const Buffer both_known = known(x) & known(y);
  const auto ticks = [&](const Dtype& dtype) {
    return Primitive{dtype, choose(both_known, ufunc.function(x.data, y.data), kNotATime)};
  };
  const auto sum = [&](const Dtype& dtype, const Buffer& term) {
    const Primitive total = ticks(dtype);
    // Terms of one sign wrap to the other.
    const Buffer wraps = (((x.data ^ total.data) & (term ^ total.data)) < 0) | equal(total.data, kNotATime);
    return checked_time({total, both_known & wraps}, place);
  };
  if (name == "add" && !(is_date(x) && is_date(y))) return sum(is_date(x) || is_date(y) ? date : span, y.data);
  if (name == "subtract" && (is_date(x) || is_span(y))) return sum(x.dtype == y.dtype ? span : date, -y.data);
  if (x.dtype != y.dtype) return std::nullopt;
  if (name == "minimum" || name == "maximum") return ticks(x.dtype);
  if (name == "fmin" || name == "fmax") {
    return Primitive{x.dtype, select(both_known, ufunc.function(x.data, y.data), select(known(x), x.data, y.data))};
  }
  if (ufunc.domain == Domain::comparison) {
    const Buffer result = ufunc.function(x.data, y.data);
    return Primitive{SERRATE_BOOL, name == "not_equal" ? result | ~both_known : result & both_known};
  }
  if (!is_span(a) || !is_span(b)) return std::nullopt;
  if (name == "remainder") return Primitive{span, choose(both_known & differs(y.data, 0), x.data % y.data, kNotATime)};
  if (name == "floor_divide") return Primitive{SERRATE_INT64, choose(both_known, x.data / y.data, 0)};
  if (name != "divide") return std::nullopt;
  const Buffer ratio = convert(x.data, SERRATE_FLOAT64) / convert(y.data, SERRATE_FLOAT64);
  return Primitive{SERRATE_FLOAT64, choose(both_known, ratio, __builtin_nan(""))};
}

}  // namespace serrate
