#pragma once

#include <serrate/arrow_abi.h>

#include <memory>
#include <string>
#include <vector>

namespace serrate {

/// What an exported ArrowSchema or ArrowArray owns. A consumer may move a child out, which leaves its `release` null.
template <class Struct>
struct StructOwner {
  explicit StructOwner(std::size_t child_count) : children(child_count) {
    for (Struct& child : children) child_pointers.push_back(&child);
  }
  StructOwner(const StructOwner&) = delete;
  StructOwner& operator=(const StructOwner&) = delete;
  ~StructOwner() {
    for (Struct& child : children) release_if_held(child);
    release_if_held(dictionary);
  }

  static void release_if_held(Struct& exported) {
    if (exported.release != nullptr) exported.release(&exported);
  }

  /// A struct that owns this, with its members other than the children and the dictionary left zero.
  static Struct hand_over(std::unique_ptr<StructOwner> owner) noexcept {
    Struct exported{};
    exported.n_children = std::ssize(owner->children);
    exported.children = owner->child_pointers.data();
    exported.dictionary = owner->dictionary.release == nullptr ? nullptr : &owner->dictionary;
    exported.release = [](Struct* self) {
      delete static_cast<StructOwner*>(self->private_data);
      self->release = nullptr;
    };
    exported.private_data = owner.release();
    return exported;
  }

  std::vector<Struct> children;
  std::vector<Struct*> child_pointers;
  Struct dictionary{};
  std::string format, name, metadata;
  std::vector<std::shared_ptr<const void>> kept;
  std::vector<const void*> buffers;
};

using SchemaOwner = StructOwner<ArrowSchema>;
using ArrayOwner = StructOwner<ArrowArray>;

inline ArrowSchema make_schema(std::unique_ptr<SchemaOwner> owner, int64_t flags) noexcept {
  const SchemaOwner& held = *owner;
  ArrowSchema schema = SchemaOwner::hand_over(std::move(owner));
  schema.format = held.format.c_str();
  schema.name = held.name.c_str();
  schema.metadata = held.metadata.empty() ? nullptr : held.metadata.data();
  schema.flags = flags;
  return schema;
}

inline ArrowArray make_array(std::unique_ptr<ArrayOwner> owner, int64_t length, int64_t null_count) noexcept {
  ArrayOwner& held = *owner;
  ArrowArray array = ArrayOwner::hand_over(std::move(owner));
  array.length = length;
  array.null_count = null_count;
  array.n_buffers = std::ssize(held.buffers);
  array.buffers = held.buffers.data();
  return array;
}

}  // namespace serrate
