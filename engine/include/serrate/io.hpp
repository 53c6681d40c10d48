// JSON and Arrow, in and out. serrate/files.hpp adds Parquet and Arrow IPC files.
#pragma once

#include <serrate/arrow_abi.h>

#include <functional>
#include <serrate/array.hpp>
#include <serrate/column_source.hpp>
#include <string_view>

namespace serrate {

/// How JSON stands for the numbers that it lacks. The defaults are in docs/files.md.
struct JsonSpellings {
  std::optional<std::string> nan_string = std::nullopt;
  std::optional<std::string> posinf_string = std::nullopt;
  std::optional<std::string> neginf_string = std::nullopt;
  /// The keys of the real and the imaginary part.
  std::optional<std::pair<std::string, std::string>> complex_record_fields = std::nullopt;
};

struct JsonOptions {
  /// Whether each line is one row. By default that is assumed if the first line is a whole value and more lines follow.
  std::optional<bool> line_delimited = std::nullopt;
  /// What messages call the text.
  std::string name = "JSON";
  Backend backend = {};
  /// A JSON Schema, which then decides the type. Only its types, properties, items, enums and fixed sizes are used.
  std::optional<std::string> schema = std::nullopt;
  JsonSpellings spellings = {};
};

/// Infers the type as Awkward does. Also reads NaN, Infinity and -Infinity. Integers from 2^63 up make uint64, and
/// are refused where that cannot hold them all. The text may be in UTF-8, UTF-16 or UTF-32, and compressed with gzip.
Array from_json(std::string_view text, const JsonOptions& options = {});

/// As to_json(Value) writes it; with `line_delimited`, a line for each row.
std::string to_json(const Array& array, bool line_delimited = false);

struct JsonWriteOptions {
  /// If set, each row is a value of its own, followed by this text, and is not indented.
  std::optional<std::string> line_end = std::nullopt;
  /// If set, each item is on a line of its own.
  std::optional<int> num_indent_spaces = std::nullopt;
  /// After each comma and colon.
  int num_readability_spaces = 1;
  JsonSpellings spellings = {};
  /// Gives what to write for a bytestring.
  std::function<Value(const Value&)> convert_bytes = {};
  /// The same for a time, and for a bytestring or a complex number that no other option covers.
  std::function<Value(const Value&)> convert_other = {};
};

std::string to_json(const Array& array, const JsonWriteOptions& options);

/// Takes over both structs, also if it throws, and shares their memory where it can.
Array from_arrow(ArrowSchema* schema, ArrowArray* array, const Backend& backend = {});

struct ArrowOptions {
  /// Whether lists, strings and bytestrings get 32-bit offsets where those can hold them.
  bool list_to32 = false;
  bool string_to32 = false;
  bool bytestring_to32 = false;
  /// Keys and values to add to the outermost schema's metadata.
  std::vector<std::pair<std::string, std::string>> metadata = {};
};

/// Fills both structs with a copy on the host, which the caller releases. With `as_table` the result is a struct with
/// no missing rows: the array's own records if none is missing, or else one column named "".
void to_arrow(const Array& array, ArrowSchema* schema, ArrowArray* out, bool as_table = false,
              const ArrowOptions& options = {});

/// A virtual array. Each leaf column is read at most once, when it is first needed. Offsets and masks come with a leaf
/// that has been read or is about to be, and otherwise with the cheapest.
Array from_columns(const std::shared_ptr<const ColumnSource>& source, const Backend& backend = {});

}  // namespace serrate
