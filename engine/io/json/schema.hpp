// Reads JSON values into the type that a JSON Schema gives.
#pragma once

#include <simdjson.h>

#include <serrate/io.hpp>
#include <stdexcept>

#include "layout/content.hpp"

namespace serrate {

/// Valid JSON that the schema does not allow. Whoever catches it adds the line.
struct SchemaMismatch : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class SchemaReader {
 public:
  /// Throws for a schema that does not give one type. The spellings must outlive the reader.
  SchemaReader(const std::string& schema, const JsonSpellings& spellings);
  ~SchemaReader();

  /// Whether each value is a list, whose items are the rows. Otherwise each is an object, and one row.
  bool joins_lists() const;

  void add(simdjson::ondemand::value value);
  Content finish(Device& device) &&;

 private:
  class Column;

  const JsonSpellings& spellings_;
  std::unique_ptr<Column> root_;
};

}  // namespace serrate
