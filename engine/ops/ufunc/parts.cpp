// Functions that take a number apart: the ufuncs with two results, and a complex number's angle.
#include <numbers>

#include "layout/take.hpp"
#include "ops/table/operation.hpp"
#include "ops/types/decimal.hpp"
#include "ops/ufunc/composite.hpp"
#include "ops/ufunc/ufunc.hpp"

namespace serrate {
namespace {

// One result of the ufunc `whole`, which errors name.
Array apply_part(std::string_view whole, Ufunc part, const std::vector<Array>& operands) {
  part.called = whole;
  return apply_ufunc(part, operands);
}

}  // namespace

std::vector<Array> frexp(const Array& x) {
  Ufunc exponent{"frexp", 1, Domain::floating, composite::exponent};
  exponent.result = SERRATE_INT32;
  return {apply_part("frexp", {"frexp", 1, Domain::floating, composite::mantissa}, {x}),
          apply_part("frexp", exponent, {x})};
}

std::vector<Array> modf(const Array& x) {
  return {apply_part("modf", {"modf", 1, Domain::floating, composite::fraction}, {x}),
          apply_part("modf", {"modf", 1, Domain::floating, find_ufunc("trunc").function}, {x})};
}

std::vector<Array> divmod(const Array& x1, const Array& x2) {
  return {apply_part("divmod", find_ufunc("floor_divide"), {x1, x2}),
          apply_part("divmod", find_ufunc("remainder"), {x1, x2})};
}

Array angle(const Array& x, bool deg) {
  const Call call("angle", x);
  return call.result(rewrite(with_floats_for_decimals(call[0]), [&](const Content& content) {
    if (content.is_string()) return content;
    const Primitive* numbers = content.primitive();
    if (numbers == nullptr) return Content();
    if (numbers->dtype.is_time()) call.fail(ErrorKind::type, "it does not apply to " + numbers->dtype.name());
    // NumPy takes arctan2 of the Python integer 0 and the number, which makes a bool an int64.
    const serrate_dtype dtype = numbers->dtype.is_bool() ? SERRATE_FLOAT64 : float_for(numbers->dtype.storage).storage;
    const Buffer real = convert(numbers->data, dtype);
    const Buffer imaginary = numbers->imaginary ? numbers->imaginary : filled_like(real, 0.0);
    const Buffer radians = convert(compute(SERRATE_OP_ATAN2, imaginary, real), dtype);
    return make_numbers(deg ? convert(radians * convert(filled_like(real, 180 / std::numbers::pi), dtype), dtype)
                            : radians);
  }));
}

namespace {

const Returns kTwoResults{"tuple[Array, Array]", {{"rows: Number", "tuple[Scalar, Scalar]"}}};

const Declare kTwoResultUfuncs{
    "Ufuncs",
    {
        {.name = "frexp",
         .parameters = {{"x", kRows}},
         .returns = kTwoResults,
         .summary = "The mantissas and the int32 exponents for which `x` is `mantissa * 2**exponent`.",
         .example = {"sr.frexp([8.0, -0.75])", "([0.5, -0.75], [4, 0])"},
         .rows = kEachItem,
         .call = [](const Arguments& a) { return sequence_of(frexp(a.at<Array>(0))); }},
        {.name = "modf",
         .parameters = {{"x", kRows}},
         .returns = kTwoResults,
         .summary = "The fractional and the whole parts, both with the sign of `x`.",
         .example = {"sr.modf([2.5, -1.25])", "([0.5, -0.25], [2.0, -1.0])"},
         .rows = kEachItem,
         .call = [](const Arguments& a) { return sequence_of(modf(a.at<Array>(0))); }},
        {.name = "divmod",
         .parameters = {{"x1", kRows}, {"x2", kRows}},
         .returns = kTwoResults,
         .summary = "`x1 // x2` and `x1 % x2`.",
         .example = {"sr.divmod([7, -7], 2)", "([3, -4], [1, 1])"},
         .rows = kEachItem,
         .call = [](const Arguments& a) { return sequence_of(divmod(a.at<Array>(0), a.at<Array>(1))); }},
    }};

const Declare kAngle{
    "Elementwise",
    {
        {.name = "angle",
         .parameters = {{"val", kRows}, {"deg", kFlag, false}},
         .returns = kLikeItsNumbers,
         .summary = "The angle of each complex number from the positive real axis, in radians or degrees.",
         .example = {"sr.angle([1j, -2], deg=True)", "[90.0, 180.0]"},
         .rows = kEachItem,
         .call = calls(angle)},
    }};

}  // namespace
}  // namespace serrate
