#pragma once

#include <span>

#include "ops/table/object.hpp"
#include "query/syntax.hpp"

namespace serrate::query {

/// An operator on one or two operands: NumPy's ufunc, except that integer literals follow Python and histograms add.
Object apply_operator(const Operator& operation, std::span<const Object> operands);

Object apply_field(const Object& target, const std::string& name);

Object apply_subscript(const Object& target, const Object& index);

}  // namespace serrate::query
