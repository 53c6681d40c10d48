// Between Arrow's types and what the layout keeps of them: decimal types, and the labels of layout/logical/labels.hpp.
#pragma once

#include <serrate/arrow_abi.h>

#include "layout/logical/decimal.hpp"
#include "layout/logical/labels.hpp"

namespace serrate {

/// Stands under the null that a NaT has become, in 32 or 64 bits, to tell it from a missing value.
inline constexpr std::int64_t kNatMark = INT32_MIN + 0x4e6154;

/// From and to formats such as "d:10,2".
std::optional<DecimalType> arrow_decimal(std::string_view format);
std::string arrow_format(const DecimalType& type);

/// The labels for a node of this type, and those in its metadata. With `keeps_offsets`, also that they have 32 bits.
Parameters labels_of(const ArrowSchema& schema, bool keeps_offsets);

/// Whether the node has an extension type other than Awkward's.
bool is_extension(const ArrowSchema& schema);

/// The keys and values that give `storage` the extension type of this label. None if it is not that type's storage.
std::vector<std::pair<std::string, std::string>> extension_metadata(const std::string& label,
                                                                    const ArrowSchema& storage);

/// The formats, flags and field names below a node, which tell one type from another.
std::string signature_of(const ArrowSchema& schema);

/// Any strings of bytes as the text of one label, and back.
std::string pack_texts(const std::vector<std::string>& texts);
std::vector<std::string> unpack_texts(const std::string& label);

}  // namespace serrate
