// Elementary functions of float and double that give the same bits on every processor.
//
// Each function is a struct in `serrate::sdk::math` with three static members:
//
//   any(x)        The result, over the whole domain.
//   is_common(x)  A cheap test without branches, true for all but unusual arguments.
//   common(x)     The bits of `any(x)` wherever `is_common(x)`, and a meaningless but harmless value elsewhere. It has
//                 no branch or table, so a loop over it vectorises.
//
// Results are within 2 ULP, subnormal ones included, and special values are those of C99's Annex F. A NaN result may
// be any NaN; no other result depends on the sign or payload of a NaN argument.
//
// The caller compiles without contraction or fast-math, rounds to nearest and keeps subnormals. GCC vectorises `common`
// given FMA instructions, `-fno-math-errno` and `-fno-trapping-math`.
#pragma once

#include <serrate/sdk/math/exponential.hpp>
#include <serrate/sdk/math/hyperbolic.hpp>
#include <serrate/sdk/math/inverse_trigonometric.hpp>
#include <serrate/sdk/math/logarithm.hpp>
#include <serrate/sdk/math/power.hpp>
#include <serrate/sdk/math/remainder.hpp>
#include <serrate/sdk/math/trigonometric.hpp>
