// Selecting and moving items. All of it is deferred, so it costs nothing for fields that nobody reads.
#pragma once

#include "layout/content.hpp"

namespace serrate {

/// The selected items, all of which exist.
Content take(const Content& content, const Selection& selection);

/// The items at `index` where `live` is true, or everywhere if it is null. The others are left dead.
Content take_live(const Content& content, const Buffer& index, const Buffer& live);

/// The items at `index` where `valid` is true, and missing items elsewhere.
Content take_optional(const Content& content, const Buffer& index, const Buffer& valid);

/// The items where the mask is true, or all if it is null.
Content keep_where(const Content& content, const Buffer& mask);

/// `length` copies of the first item.
Content repeat_item(const Content& content, const Length& length);

/// No items, of the same type. Holds nothing of the original.
Content blank_content(const Content& content);

/// The list with its lists packed.
List packed(const List& list);

/// The same array on another backend.
Content transfer(const Content& content, Device& device);

/// The numbers as another dtype, by NumPy's astype, except that floats saturate into integers.
Primitive convert(const Primitive& numbers, const Dtype& dtype);

/// The content as numbers: itself, or `dtype` in place of unknown. Null for any other type.
std::optional<Primitive> as_numbers(const Content& content, const Dtype& dtype = SERRATE_FLOAT64);

}  // namespace serrate
