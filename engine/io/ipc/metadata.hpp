#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/arrow/library/leaves.hpp"
#include "io/disk/disk.hpp"

/// The flatbuffers of Arrow's IPC format (Schema.fbs, Message.fbs and File.fbs), for the few things that Arrow's
/// library refuses or does not tell. Each function throws if the bytes are malformed.
namespace serrate::files {

/// What holds a schema: an IPC file's footer, or a message with its prefix, as Parquet files store it.
enum class Envelope { footer, message };

/// Arrow refuses a whole schema for one 128-bit integer, which Polars writes. This relabels each as 16 bytes, which
/// have the same layout, and returns where they are.
std::vector<LackingType> disguise_wide_integers(std::string& bytes, Envelope envelope);

/// Relabels fixed-size lists as variable ones, and extension types as their storage. Returns whether there were any.
bool make_types_plain(std::string& message);

struct BatchList {
  /// In each record batch.
  std::vector<std::int64_t> rows;
  bool is_compressed = false;
};

BatchList list_batches(const InputFile& file, const std::string& footer);

/// Throws if a compressed buffer of that batch, or of a dictionary, claims a size that its bytes cannot unpack to.
void check_unpacked_sizes(const InputFile& file, const std::string& footer, int batch);

}  // namespace serrate::files
