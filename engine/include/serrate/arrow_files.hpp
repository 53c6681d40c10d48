#pragma once

#include <serrate/arrow_abi.h>
#include <serrate/column_source.hpp>

#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

/// Parquet and Arrow IPC files. These functions live in the library serrate_arrow_files, which loads Arrow on demand.
/// A failure other than a cancellation is an Error that names the path, of kind `io` unless memory ran out, a leaf does
/// not exist or the format cannot hold a type.
namespace serrate {

struct WriteOptions {
  /// "uncompressed", "zstd" or "lz4", and for Parquet also "snappy", "gzip" or "brotli". By default Parquet has "zstd"
  /// and Arrow IPC none.
  std::optional<std::string> compression = std::nullopt;
  std::optional<int> compression_level = std::nullopt;
  /// The most rows, and the most bytes in memory, of a row group or an IPC batch. If either is set, the default limits
  /// do not apply, and each batch that is written begins a new group.
  std::optional<std::int64_t> group_rows = std::nullopt;
  std::optional<std::int64_t> group_bytes = std::nullopt;

  // The rest is for Parquet only.

  std::optional<std::int64_t> data_page_size = std::nullopt;
  bool data_page_v2 = false;
  bool statistics = true;
  bool dictionary_encoding = true;
  /// For float32 and float64 columns, in place of a dictionary.
  bool byte_stream_split = false;
  /// Whether a list's items are named "element", as the format prescribes, or else "item".
  bool compliant_nested = true;
};

/// Opens a Parquet file and reads its footer. Once the file's contents or status change, or another file
/// takes its name, every read fails. Lists and strings are read with 64-bit offsets. Row groups and leaves are decoded
/// on as many threads as the cpu backend has.
std::shared_ptr<ColumnSource> open_parquet(const std::filesystem::path& path);

/// The same for Arrow's IPC file format, also called Feather 2. The format has no access to single leaves, so a read
/// decodes the leaf's whole top-level column, and keeps it until each of its leaves has been read.
std::shared_ptr<ColumnSource> open_arrow_ipc(const std::filesystem::path& path);

/// Writes a struct array with no missing rows, one column for each field, keeping the schema's and the fields'
/// metadata. Releases both structs, also on failure. The file appears whole or not at all: a failure leaves whatever
/// was at `path` untouched.
void write_parquet(const std::filesystem::path& path, ArrowSchema* schema, ArrowArray* array);

/// The same for Arrow's IPC file format.
void write_arrow_ipc(const std::filesystem::path& path, ArrowSchema* schema, ArrowArray* array);

/// The same for text.
void write_text_file(const std::filesystem::path& path, std::string_view text);

/// A file that is written a batch at a time. It appears at commit(); without that, its path is left untouched.
class TableWriter {
 public:
  virtual ~TableWriter() = default;

  /// Takes a batch as write_parquet() does. There must be at least one, and all must have one schema. Once part
  /// of a batch has failed to be written, every later call fails.
  virtual void write(ArrowSchema* schema, ArrowArray* array) = 0;
  virtual void commit() = 0;
};

std::unique_ptr<TableWriter> create_parquet(const std::filesystem::path& path);
std::unique_ptr<TableWriter> create_arrow_ipc(const std::filesystem::path& path);

/// The same with options, which the first write checks. They are not overloads, so that a program can still take the
/// address of the functions above.
std::unique_ptr<TableWriter> create_parquet_with(const std::filesystem::path& path, const WriteOptions& options);
std::unique_ptr<TableWriter> create_arrow_ipc_with(const std::filesystem::path& path, const WriteOptions& options);

/// The same for text.
class TextWriter {
 public:
  virtual ~TextWriter() = default;

  virtual void write(std::string_view text) = 0;
  virtual void commit() = 0;
};

std::unique_ptr<TextWriter> create_text_file(const std::filesystem::path& path);

/// Deletes the temporary files of all writes under way. For a signal handler that is about to end the process.
void remove_partial_files() noexcept;

}  // namespace serrate
