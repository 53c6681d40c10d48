// Where a query's result goes: to a file, which appears whole or not at all, or to standard output.
#pragma once

#include <serrate/query.hpp>

namespace serrate::cli {

/// Thrown by add_rows(), at most once, if these rows need another layout than the earlier ones. All must come again.
struct StartAgain {};

/// Takes a result whole, or an array in pieces, of which it keeps as little as its format allows.
class Output {
 public:
  virtual ~Output() = default;

  /// The next rows of an array.
  virtual void add_rows(const Array& rows) = 0;
  /// After at least one call of add_rows().
  virtual void finish_rows() = 0;

  /// Instead of those.
  virtual void write(const Result& result) = 0;
};

/// Throws unless the extension names a format.
void check_output_path(const std::string& path);

/// Throws at once if the file cannot be made.
std::unique_ptr<Output> file_output(const std::string& path);

std::unique_ptr<Output> printed_json();
/// A plot, or the first and last rows.
std::unique_ptr<Output> printed_text();

/// The columns of the terminal on that descriptor, or a guess.
int terminal_width(int descriptor);

}  // namespace serrate::cli
