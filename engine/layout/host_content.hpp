// An array copied to the host in its one canonical layout, which follows from its type and values alone.
#pragma once

#include <serrate/value.hpp>

#include "layout/content.hpp"

namespace serrate {

/// Lists are packed. The children of options and unions hold their live items and no others, in order. A missing item
/// of a union is in its first branch.
struct HostContent {
  /// For its type and parameters.
  Content like;
  std::int64_t length = 0;
  /// A primitive's data, a variable list's offsets, an option's mask or a union's tags.
  HostItems items;
  HostItems imaginary;
  std::vector<HostContent> children;
};

HostContent to_host(const Content& content);

Value::List to_values(const HostContent& host);

/// A 128-bit hash of the type and the buffers, in hexadecimal.
std::string digest_of(const HostContent& host, const std::string& type);

/// The same hash, of bytes.
std::string digest_of(std::string_view bytes);

}  // namespace serrate
