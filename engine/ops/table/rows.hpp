// How an operation treats rows, which decides whether it can run on one part of the rows at a time.
#pragma once

#include "layout/content.hpp"
#include "ops/table/arguments.hpp"

namespace serrate {

/// By default, each row of the result comes from that row of each parameter of kind kRows, and from nothing else.
struct RowRule {
  /// Whether regular arrays line up their innermost dimensions, as in NumPy, rather than their rows.
  bool numpy_rule = false;
  /// Whether it works along the argument `axis`, which must then lie within the rows. With no such parameter, -1.
  bool along_axis = false;
  /// Calls refuse_split() for the cases that the fields above cannot describe.
  void (*check)(const Arguments&) = nullptr;
  /// What the result for a part is of the result for all rows.
  Share share = Share::rows;
};

[[noreturn]] void refuse_split(const std::string& reason);
[[noreturn]] void needs_all_rows(const Arguments& arguments);

constexpr RowRule kEachRow;
constexpr RowRule kEachItem{.numpy_rule = true};
constexpr RowRule kAlongAxis{.along_axis = true};
constexpr RowRule kAllRows{.check = needs_all_rows};

/// Whether anything in the object depends on the part.
bool depends_on_part(const Object& object);

/// The share of a call's result, where an argument depends on the part. Throws if the call needs all rows at once.
Share share_of(const Arguments& arguments);

// For checks. Each refuses the split, and `what` names the step in the message.

/// An argument as the operations will see it.
struct SplitOperand {
  Content content;
  bool is_scalar;
  /// Whether it holds the rows of the part.
  bool is_rows;
};
SplitOperand operand_of(const Object& object);

void require_whole(std::string_view what, const Object& object);
/// Arrays of equal length in every part line up in the whole too.
void require_same_rows(std::string_view what, const Content& a, const Content& b);
void require_paired(std::string_view what, const std::vector<Object>& objects, bool numpy_rule);
void require_inner_axis(std::string_view what, const Object& array, const Axis& axis);

}  // namespace serrate
