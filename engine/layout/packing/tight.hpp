// Materializing an array so that it holds its own items and little else.
#pragma once

#include <map>

#include "layout/content.hpp"

namespace serrate {

/// What has to be computed for the content not to be virtual: its buffers, but for a union of many branches only what
/// those are computed from.
std::vector<Buffer> buffers_to_store(const Content& content);

/// Copies the small parts that arrays use of large buffers, so that those can be freed. What its arrays shared before,
/// they share afterwards.
class Tightener {
 public:
  /// The same items, materialized. The content's buffers_to_store() are so already.
  Content operator()(const Content& content);

 private:
  Content visit(const Content& content);
  Content visit_list(const Content& content);
  Content visit_branches(const Content& content);
  Buffer visit(const Buffer& buffer);
  ListsPtr visit(const ListsPtr& lists);

  std::map<NodePtr, Buffer> buffers_;
  std::map<ListsPtr, ListsPtr> lists_;
  /// For the array under way, what its deferred branches will read.
  std::vector<Buffer> wanted_;
};

class Array;
/// The same for an array, in ops/array.cpp.
Array tightened(const Array& array, Tightener& tighten);

}  // namespace serrate
