// An Arrow array on the host, as the exporter builds it, and its last steps to Arrow's structs.
#pragma once

#include <serrate/io.hpp>
#include <set>

#include "runtime/graph/buffer.hpp"

namespace serrate {

/// One Arrow node, before it is handed over.
struct Column {
  std::string format;
  std::string name;
  /// ARROW_FLAG_NULLABLE and the others.
  std::int64_t flags = 0;
  std::int64_t length = 0;
  std::int64_t null_count = 0;
  std::vector<HostItems> buffers{1};
  std::vector<Column> children;
  /// None, or the one that this node's integers are indexes into.
  std::vector<Column> dictionary;
  /// The label of an extension type. It is written only if this node still has that type's storage.
  std::string extension;
};

/// One bit for each flag. Counts the false ones, if asked.
HostItems pack_bits(const Buffer& flags, std::int64_t* zeros = nullptr);

/// Gives a list or string 32-bit offsets, if they fit.
void narrow_offsets(Column& column);
/// The same at every depth, where the options ask for it.
void narrow_offsets(Column& column, const ArrowOptions& options);

/// Whether encode_dictionary() takes it: strings, or items of whole bytes.
bool can_encode(const Column& column);

/// Indexes of 64 bits into a dictionary that has the `known` values, and then the other live ones as they first appear.
/// They are also added to `seen`, unless that is null.
Column encode_dictionary(const Column& column, const Buffer& live, const std::vector<std::string>& known,
                         std::set<std::string>* seen);

/// Gives the indexes an integer format that holds them all.
void narrow_indexes(Column& column, const std::string& format);

/// `metadata` is the outermost schema's.
void hand_over(const Column& column, std::vector<std::pair<std::string, std::string>> metadata, ArrowSchema& schema,
               ArrowArray& array);

}  // namespace serrate
