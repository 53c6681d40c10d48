// Sends a query's result to a RowWriter.
#pragma once

#include <serrate/query.hpp>

#include "io/disk/row_writer.hpp"

namespace serrate {

inline void write_result(const Result& result, RowWriter& writer) {
  const auto* rows = std::get_if<Array>(&result.value);
  if (rows == nullptr || rows->is_scalar()) return writer.write_value(to_value(result));
  writer.add_rows(*rows);
  writer.finish_rows();
}

/// `for_each_part(consume)` must give each part's rows to `consume`, in order. It may be called again. The caller then
/// calls finish_rows().
template <class ForEachPart>
void add_parts(const ForEachPart& for_each_part, RowWriter& writer) {
  const auto add = [&writer](const Result& part) { writer.add_rows(std::get<Array>(part.value)); };
  until_written([&] { for_each_part(add); });
}

}  // namespace serrate
