// The layout: a tree of six kinds of node over buffers.
//
// An item is *dead* if an option above it is missing there, or a union above it has another tag. Dead items hold
// arbitrary values, with one exception that every constructor here maintains: a dead variable-length list is empty. So
// nothing inside such a list is ever dead, and operations need not look at masks to stay within bounds.
#pragma once

#include <functional>
#include <variant>

#include "layout/dtype.hpp"
#include "layout/lists.hpp"
#include "layout/parameters.hpp"

namespace serrate {

struct Unknown;
struct Primitive;
struct List;
struct Record;
struct Option;
struct Union;

/// An immutable handle to a node.
class Content {
 public:
  struct Body;

  Content() = default;
  explicit Content(std::shared_ptr<const Body> body) : body_(std::move(body)) {}
  explicit operator bool() const { return body_ != nullptr; }
  bool is(const Content& other) const { return body_ == other.body_; }

  // The node if it is of that kind, otherwise null.
  const Unknown* unknown() const;
  const Primitive* primitive() const;
  const List* list() const;
  const Record* record() const;
  const Option* option() const;
  const Union* as_union() const;
  /// A list that is a dimension, not a string.
  const List* dimension() const;
  /// Whether it is a list of the bytes of strings or bytestrings.
  bool is_string() const;

  Device& device() const;
  const Length& length() const;
  const Parameters& parameters() const;
  Content with_parameters(Parameters parameters) const;

  /// The nodes directly below.
  std::span<const Content> children() const;
  /// Dimensions, this one included, along the shallowest and the deepest path. A string is not one.
  int least_depth() const;
  int most_depth() const;
  /// Whether a variable-length list can be reached without passing through one.
  bool has_lists() const;

 private:
  std::shared_ptr<const Body> body_;
};

/// Items of no known type, which are all dead.
struct Unknown {
  /// Set where a file's column has a type that Serrate lacks: the error that using it gives.
  std::string refusal;
};

/// Says that the items of these lists are ranks that exist in the corresponding `target` lists.
struct Fit {
  std::uint64_t lists_id = 0;
  ListsPtr target;
};

struct Primitive {
  Dtype dtype;
  Buffer data;
  Buffer imaginary = {};
  Fit fit = {};
};

/// If the lists are packed, the content has exactly their total length.
struct List {
  ListsPtr lists;
  Content content;
};

struct Record {
  /// "0", "1", ... in a tuple.
  std::vector<std::string> names;
  bool is_tuple = false;
  std::vector<Content> fields;

  std::optional<std::size_t> find(const std::string& name) const;
  /// Throws, with a suggestion, if there is no such field.
  std::size_t index(const std::string& name) const;
};

/// The content is as long as the mask, and is neither an option nor a union.
struct Option {
  Buffer valid;
  Content content;
};

/// Every branch is as long as the INT8 tags. None is a union, and either all are options or none is.
struct Union {
  Buffer tags;
  std::vector<Content> branches;

  Buffer is_branch(std::size_t branch) const;
};

inline constexpr std::size_t kMostBranches = 128;
/// Far beyond real data, and shallow enough for every traversal to recurse.
inline constexpr int kMostNesting = 200;
/// Fields can share nodes, so a few steps that each double a record could otherwise make a type too large to walk.
inline constexpr std::int64_t kMostTypeNodes = 1'000'000;

Content make_unknown(Device& device, const Length& length, std::string refusal = {});
Content make_primitive(Primitive primitive, Parameters parameters = {});
/// Of the buffer's own dtype.
Content make_numbers(const Buffer& data);
Content make_list(const ListsPtr& lists, const Content& content, Parameters parameters = {});
Content make_regular(const Content& content, std::int64_t size, const Length& count, Parameters parameters = {});
Content make_string(const ListsPtr& lists, const Buffer& bytes, bool is_text);
/// With no names, a tuple.
Content make_record(Device& device, const Length& length, std::vector<Content> fields,
                    std::optional<std::vector<std::string>> names, Parameters parameters = {});
/// `like`, a record, with other fields.
Content with_fields(const Content& like, const Length& length, std::vector<Content> fields);
/// Joins with an option below, and sinks into a union. A null mask gives the content itself.
Content make_option(const Buffer& valid, const Content& content, const Parameters& parameters = {});
/// Keeps the branches as they are, apart from options; unite() in merge.hpp also merges them.
Content make_union(const Buffer& tags, std::vector<Content> branches, Parameters parameters = {});

/// The content with its lists emptied where the mask, if there is one, is false.
Content blank(const Content& content, const Buffer& mask);
/// Records that they are empty there already, which keeps them packed.
const Content& assume_blank(const Content& content, const Buffer& mask);

/// Which items are not missing, or null if the type has no option here.
Buffer validity(const Content& content);
/// The content without that option. What was missing is left dead.
Content without_option(const Content& content);

/// The names that field access accepts.
std::vector<std::string> field_names(const Content& content);

/// Every buffer in the tree.
std::vector<Buffer> buffers_of(const Content& content);

/// Throws if the content is a column that Serrate cannot read.
void require_supported(const Content& content);

/// Awkward's type string for one item.
std::string type_of(const Content& content);

}  // namespace serrate
