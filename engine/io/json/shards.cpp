#include "io/json/shards.hpp"

#include <map>
#include <serrate/error.hpp>

#include "layout/merge.hpp"
#include "layout/take.hpp"
#include "ops/traverse.hpp"
#include "ops/types/exact.hpp"
#include "runtime/graph/expression.hpp"

namespace serrate {
namespace {

// The fields and numbers seen at one place, and what lies below them and below its lists.
class Outline {
 public:
  void add(const Content& content) {
    if (const Record* record = named_record(content)) {
      for (std::size_t k = 0; k < record->names.size(); ++k) {
        std::unique_ptr<Outline>& field = fields_[record->names[k]];
        if (!field) names_.push_back(record->names[k]);
        made(field).add(record->fields[k]);
      }
    } else if (const List* list = content.dimension()) {
      made(items_).add(list->content);
    } else if (content.option() != nullptr || content.as_union() != nullptr) {
      for (const Content& child : content.children()) add(child);
    } else if (const Primitive* numbers = content.primitive()) {
      has_large_ |= numbers->dtype == Dtype(SERRATE_UINT64);
      has_real_ |= numbers->dtype.is_float();
    }
  }

  /// Takes a content that was added.
  Content complete(const Content& content) const {
    if (const Record* record = named_record(content)) return complete(content, *record);
    if (const List* list = content.dimension()) {
      return make_list(list->lists, items_->complete(list->content), content.parameters());
    }
    if (const Option* option = content.option()) {
      return make_option(option->valid, complete(option->content), content.parameters());
    }
    if (const Primitive* numbers = content.primitive(); numbers != nullptr && numbers->dtype == Dtype(SERRATE_INT64)) {
      return has_large_ && !has_real_ ? as_unsigned(*numbers) : content;
    }
    const Union* node = content.as_union();
    if (node == nullptr) return content;
    std::vector<Content> branches = node->branches;
    for (Content& branch : branches) branch = complete(branch);
    return make_union(node->tags, std::move(branches), content.parameters());
  }

 private:
  static const Record* named_record(const Content& content) {
    return content.record() != nullptr && !content.record()->is_tuple ? content.record() : nullptr;
  }

  static Content as_unsigned(const Primitive& integers) {
    if (Place().first(integers.data < 0)) {
      throw Error(ErrorKind::value,
                  "one JSON file has negative numbers where another has numbers from 2^63 up, and no integer dtype "
                  "holds both; write them as floats");
    }
    return make_primitive(convert(integers, SERRATE_UINT64));
  }

  static Outline& made(std::unique_ptr<Outline>& outline) {
    if (!outline) outline = std::make_unique<Outline>();
    return *outline;
  }

  Content complete(const Content& content, const Record& record) const {
    Device& device = content.device();
    const Content absent = make_option(bools(device, false, content.length()), make_unknown(device, content.length()));
    std::map<std::string_view, const Content*> present;
    for (std::size_t k = 0; k < record.names.size(); ++k) present.emplace(record.names[k], &record.fields[k]);
    std::vector<Content> fields;
    fields.reserve(names_.size());
    for (const std::string& name : names_) {
      const auto found = present.find(name);
      fields.push_back(found == present.end() ? absent : fields_.at(name)->complete(*found->second));
    }
    return make_record(device, content.length(), std::move(fields), names_, content.parameters());
  }

  std::vector<std::string> names_;
  std::map<std::string, std::unique_ptr<Outline>> fields_;
  std::unique_ptr<Outline> items_;
  bool has_large_ = false;
  bool has_real_ = false;
};

}  // namespace

Content join_json_shards(const std::vector<Content>& shards) {
  Outline outline;
  for (const Content& shard : shards) outline.add(shard);
  std::vector<MergePart> parts;
  parts.reserve(shards.size());
  for (const Content& shard : shards) parts.push_back({outline.complete(shard), {.depth = 0}});
  return merge_by_kind(exact_parts(parts));
}

}  // namespace serrate
