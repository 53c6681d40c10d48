// What Arrow's types cannot say of an array. It travels as JSON in the metadata of the outermost schema.
#pragma once

#include <serrate/arrow_abi.h>

#include <map>
#include <optional>
#include <vector>

#include "layout/parameters.hpp"

namespace serrate {

struct Notes {
  /// Which nulls stand for NaT.
  enum class Nat {
    none,
    null,      ///< All.
    optional,  ///< All, and the times are optional though none is missing.
    marked,    ///< Those over kNatMark.
  };

  Parameters parameters;
  Parameters option_parameters;
  bool is_tuple = false;
  /// Arrow's null type is always nullable; set if the items are unknown and not optional.
  bool is_plain_unknown = false;
  /// Where Arrow or Parquet would lose the dtype.
  std::string dtype;
  /// Of regular lists that are stored as variable ones, or -1.
  std::int64_t size = -1;
  std::vector<Notes> children;
  /// Set for a table whose rows may be missing: the fields that have an option of their own. The others are missing
  /// just where the row is.
  std::optional<std::vector<std::string>> optional_fields = std::nullopt;
  /// Set for a table of ours whose rows are optional, though none is missing.
  bool has_optional_rows = false;
  /// Set for a table of ours with missing rows. A row is there if one of these columns is not null in it.
  std::optional<std::vector<std::string>> row_witnesses = std::nullopt;
  /// Whether the last column is no field, and serves only as the witness.
  bool has_row_marker = false;
  Nat nat = Nat::none;

  /// Blank if there is none.
  const Notes& child(std::size_t index) const;
};

/// The keys and values point into the schema.
std::map<std::string_view, std::string_view> metadata_of(const ArrowSchema& schema);

/// Serrate's notes, or Awkward's. Blank if the schema has neither, or they cannot be read.
Notes read_notes(const ArrowSchema& schema);

/// The key and the value of the notes in a schema's metadata.
std::pair<std::string, std::string> write_notes(const Notes& notes);

/// The bytes for ArrowSchema::metadata. Empty if there are no entries.
std::string write_metadata(const std::vector<std::pair<std::string, std::string>>& entries);

}  // namespace serrate
