// Reading the numbers that JSON lacks from the strings and objects that stand for them.
#pragma once

#include <cmath>
#include <serrate/io.hpp>

#include "layout/content.hpp"

namespace serrate {

inline std::optional<double> spelled_number(std::string_view text, const JsonSpellings& spellings) {
  if (text == spellings.nan_string) return NAN;
  if (text == spellings.posinf_string) return HUGE_VAL;
  if (text == spellings.neginf_string) return -HUGE_VAL;
  return std::nullopt;
}

/// Makes complex128 of the records that have both of `complex_record_fields`. Throws if those are not numbers.
Content with_complex_numbers(const Content& content, const JsonSpellings& spellings);

}  // namespace serrate
