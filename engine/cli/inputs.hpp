// The program's input files.
#pragma once

#include <mutex>
#include <serrate/dataset.hpp>
#include <set>

namespace serrate::cli {

/// What the inputs have read so far, for --explain.
struct ReadLog {
  void add(const std::string& column, std::int64_t size, double time);

  std::mutex mutex;
  /// In the order in which they were first read.
  std::vector<std::string> columns;
  std::set<std::string> seen;
  std::int64_t bytes = 0;
  double seconds = 0;
};

/// Opens the files of the input `name`, and notes in the log what is read from them.
FileOpener opener_for(const std::string& name, const std::shared_ptr<ReadLog>& log);

}  // namespace serrate::cli
