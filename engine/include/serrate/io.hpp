// JSON and Arrow, in and out. serrate/files.hpp adds Parquet and Arrow IPC files.
#pragma once

#include <serrate/arrow_abi.h>

#include <serrate/array.hpp>
#include <serrate/column_source.hpp>
#include <string_view>

namespace serrate {

struct JsonOptions {
  /// Whether each line is one row. By default that is assumed if the first line is a whole value and more lines follow.
  std::optional<bool> line_delimited = std::nullopt;
  /// What messages call the text.
  std::string name = "JSON";
  Backend backend = {};
};

/// Infers the type as Awkward does. Also reads NaN, Infinity and -Infinity. Integers from 2^63 up make uint64, and
/// are refused where that cannot hold them all. The text may be in UTF-8, UTF-16 or UTF-32, and compressed with gzip.
Array from_json(std::string_view text, const JsonOptions& options = {});

/// As to_json(Value) writes it; with `line_delimited`, a line for each row.
std::string to_json(const Array& array, bool line_delimited = false);

/// Takes over both structs, also if it throws, and shares their memory where it can.
Array from_arrow(ArrowSchema* schema, ArrowArray* array, const Backend& backend = {});

/// Fills both structs with a copy on the host, which the caller releases. With `as_table` the result is a struct with
/// no missing rows: the array's own records if none is missing, or else one column named "".
void to_arrow(const Array& array, ArrowSchema* schema, ArrowArray* out, bool as_table = false);

/// A virtual array. Each leaf column is read at most once, when it is first needed. Offsets and masks come with a leaf
/// that has been read or is about to be, and otherwise with the cheapest.
Array from_columns(const std::shared_ptr<const ColumnSource>& source, const Backend& backend = {});

}  // namespace serrate
