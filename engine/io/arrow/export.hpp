// to_arrow() for the batches of a file, which must all have one schema.
#pragma once

#include <serrate/io.hpp>

namespace serrate {

struct Column;
struct Notes;

/// The array on the host as Arrow's nodes, for a source that joins it with others.
Column to_column(const Array& array, Notes& notes);

/// Parquet cannot hold all that Arrow's memory and its IPC files can.
enum class Destination { arrow, parquet };

/// Thrown if a batch needs a wider schema than the earlier ones got, as for the first missing row. The file must be
/// begun anew, and all batches given to the same exporter again.
struct StartAgain {};

template <class Write>
void until_written(const Write& write) {
  while (true) {
    try {
      return write();
    } catch (const StartAgain&) {  // NOLINT(bugprone-empty-catch)
    }
  }
}

class TableExporter {
 public:
  /// Unless the batches `can_come_again`, the first gets the widest schema that its type may need.
  TableExporter(Destination destination, ArrowOptions options, bool can_come_again = true);
  ~TableExporter();

  /// The next rows, as a table.
  void next(const Array& rows, ArrowSchema* schema, ArrowArray* array);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace serrate
