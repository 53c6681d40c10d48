// Writes an array that comes in pieces, keeping as little of it as its format allows.
#pragma once

#include <serrate/array.hpp>
#include <serrate/arrow_files.hpp>
#include "io/arrow/export.hpp"

namespace serrate {

class RowWriter {
 public:
  virtual ~RowWriter() = default;

  /// The next rows of an array. After StartAgain, all must come again.
  virtual void add_rows(const Array& rows) = 0;
  /// After at least one call of add_rows().
  virtual void finish_rows() = 0;

  /// Instead of those, for what is not an array. Only JSON can hold that.
  virtual void write_value(const Value& value);
};

/// Whether the path's extension names a format that can be written.
bool can_write(const std::string& path);

/// In the format that the extension names. The file appears whole or not at all. Throws at once if it cannot be made.
std::unique_ptr<RowWriter> file_writer(const std::string& path);

std::unique_ptr<RowWriter> json_writer(std::unique_ptr<TextWriter> text, bool by_line);

}  // namespace serrate
