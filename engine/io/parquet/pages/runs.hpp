// Parquet's hybrid of repeated and bit-packed runs, which holds levels, booleans and indexes into a dictionary.
#pragma once

#include "io/parquet/pages/cursor.hpp"

namespace serrate::files {

/// Fills `out` with numbers of up to 8 bits, a byte each. It may write into the slack.
void unpack_runs(const Bytes& runs, int width, const Bytes& out);
/// The same for bits that are only packed, least significant first.
void unpack_bits(const Bytes& bits, const Bytes& out);

/// Fills `out` with the entries that the indexes name. The first byte of `indexes` is their width. Item is uint32_t or
/// uint64_t.
template <class Item>
void look_up(const Bytes& indexes, std::span<const Item> entries, std::span<Item> out);

}  // namespace serrate::files
