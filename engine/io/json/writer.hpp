// JSON text in pieces, so that a file of any size is written in little memory.
#pragma once

#include <serrate/io.hpp>

namespace serrate {

/// Takes the next piece of text, on the thread that called the writer.
using TextSink = std::function<void(std::string_view)>;

/// The text of one array whose rows come in several runs.
class JsonRowWriter {
 public:
  JsonRowWriter(JsonWriteOptions options, TextSink sink) : options_(std::move(options)), sink_(std::move(sink)) {}

  void add_rows(const Array& rows);
  /// Closes the list, unless the rows are lines.
  void finish();

 private:
  void add_slice(const Array& rows);

  JsonWriteOptions options_;
  TextSink sink_;
  std::int64_t rows_written_ = 0;
};

/// The text that to_json() returns.
void write_json(const Array& array, const JsonWriteOptions& options, const TextSink& sink);

}  // namespace serrate
