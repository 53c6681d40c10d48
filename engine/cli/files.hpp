// The program's input and output files.
#pragma once

#include <mutex>
#include <serrate/query.hpp>

namespace serrate::cli {

/// What the inputs have read so far, for --explain.
struct ReadLog {
  std::mutex mutex;
  std::vector<std::string> columns;
  std::int64_t bytes = 0;
  double seconds = 0;
};

/// A whole file, or standard input for "-".
std::string read_text(const std::string& path);

/// Parquet and Arrow IPC files give virtual arrays. The extension tells the format, or else the first bytes.
Array open_input(const std::string& name, const std::string& path, const std::shared_ptr<ReadLog>& log);

/// Throws unless the extension names a format.
void check_output_path(const std::string& path);

/// The file appears whole or not at all.
void write_output(const Result& result, const std::string& path);

}  // namespace serrate::cli
