// Exact arithmetic on decimals, in kernels. An operand is a node of decimals or of integers.
#pragma once

#include "layout/logical/decimal.hpp"
#include "ops/traverse.hpp"

namespace serrate {

/// The type of decimals, or the one that holds all integers of a dtype. Nothing for any other node.
std::optional<DecimalType> exact_type(const Content& content);
/// The least type that holds the values of both, as far as any does.
DecimalType common_decimal(const DecimalType& a, const DecimalType& b);

/// A Python number as a decimal, where a float stands for its shortest digits. Null if it is not finite, or no number.
Content literal_as_decimal(const Value& literal, Device& device);

/// Rounds half-way cases to even, and fails where the type has too few digits.
Content convert_decimals(const Content& content, const DecimalType& type, const Place& place);

/// Decimals in a dtype: floats get the nearest float64 first, and integers drop the fraction.
Primitive decimals_as(const Content& decimals, const Dtype& dtype);
/// The same content, with float64 for its decimals at any depth.
Content with_floats_for_decimals(const Content& content);

/// INT64 keys that order as the decimals do, most significant first.
std::vector<Buffer> decimal_keys(const Content& decimals);

/// The ufunc, if it has an exact result, and otherwise null. A unary one takes its operand twice.
Content decimal_ufunc(const Call& call, std::string_view name, const Content& a, const Content& b, const Place& place);

/// To this many digits after the point, with half-way cases to even.
Content round_decimals(const Content& decimals, std::int64_t digits);

/// `add_up` gives the sums, or the running sums, of INT64 terms.
Content sum_decimals(const Content& decimals, const std::function<Buffer(const Buffer&)>& add_up);

}  // namespace serrate
