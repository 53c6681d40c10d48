// Ufuncs on datetimes and timedeltas, which kernels see as INT64 ticks. NaT spreads like NaN.
#include "layout/take.hpp"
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
Primitive scale(const Primitive& span, const Primitive& number, bool divides) {
  if (is_whole(number)) {
    const Buffer by = convert(number.data, SERRATE_INT64);
    const Buffer ticks = divides ? (span.data - compute(SERRATE_OP_FMOD, span.data, by)) / by : span.data * by;
    return {span.dtype, choose(divides ? known(span) & differs(by, 0) : known(span), ticks, kNotATime)};
  }
  const Buffer ticks = convert(span.data, SERRATE_FLOAT64);
  const Buffer by = convert(number.data, SERRATE_FLOAT64);
  const Buffer real = divides ? ticks / by : ticks * by;
  const Buffer fits = compute(SERRATE_OP_ABS, real) < 0x1p63;
  return {span.dtype, choose(known(span) & fits, convert(real, SERRATE_INT64), kNotATime)};
}

}  // namespace

std::optional<Primitive> compute_time_ufunc(const Ufunc& ufunc, const Primitive& a, const Primitive& b) {
  const std::string_view name = ufunc.name;
  if (ufunc.arity == 1) return unary(ufunc, a);
  const auto is_real = [](const Primitive& x) { return x.dtype.family == Family::real; };
  if (name == "multiply" && is_span(b) && is_real(a)) return scale(b, a, false);
  if ((name == "multiply" || name == "divide" || name == "floor_divide") && is_span(a) && is_real(b)) {
    return scale(a, b, name != "multiply");
  }
  if ((!a.dtype.is_time() && !is_whole(a)) || (!b.dtype.is_time() && !is_whole(b))) return std::nullopt;

  const std::string unit = common_unit(a.dtype.unit, b.dtype.unit);
  const Dtype date(SERRATE_INT64, Family::datetime, unit);
  const Dtype span(SERRATE_INT64, Family::timedelta, unit);
  const Primitive x = convert(a, is_date(a) ? date : span);
  const Primitive y = convert(b, is_date(b) ? date : span);
  const Buffer both_known = known(x) & known(y);
  const auto ticks = [&](const Dtype& dtype) {
    return Primitive{dtype, choose(both_known, ufunc.function(x.data, y.data), kNotATime)};
  };
  if (name == "add" && !(is_date(x) && is_date(y))) return ticks(is_date(x) || is_date(y) ? date : span);
  if (name == "subtract" && (is_date(x) || is_span(y))) return ticks(x.dtype == y.dtype ? span : date);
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
