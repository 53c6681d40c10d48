// Checks on buffers from outside, before any kernel can use them. A buffer in memory is checked at once, and a
// generated one when it arrives. `name` is the buffer's, for messages.
#pragma once

#include "layout/content.hpp"

namespace serrate {

/// Lists, and how many items their content must have.
struct CheckedLists {
  ListsPtr lists;
  Length content_length;
  /// The part of that content which goes under the lists.
  Selection items;
};

CheckedLists check_offsets(const Buffer& offsets, const std::string& name);
CheckedLists check_ranges(const Buffer& starts, const Buffer& stops, const std::string& name);

/// INT64 positions, none negative where `used` is true, or anywhere if it is null.
Buffer check_index(const Buffer& index, const Buffer& used, const std::string& name);
/// How many items a content needs for these positions, counting only those where `used` is true.
Length reach_of(const Buffer& index, const Buffer& used);

/// INT8 tags below `branches`.
Buffer check_tags(const Buffer& tags, std::size_t branches, const std::string& name);

/// The same buffer, over a content that can have no items. `refers` says where it would need some.
Buffer check_unused(const Buffer& buffer, const Buffer& refers, const std::string& name);

/// The same buffer, or the error `problem` if `bad` is true anywhere.
Buffer check_never(const Buffer& buffer, const Buffer& bad, const std::string& problem);

/// How many bytes hold this many bits.
Length bytes_for(const Length& bits);
/// `length` bits, as BOOL.
Buffer unpack_bits(const Buffer& bytes, const Length& length, bool least_significant_first);

}  // namespace serrate
