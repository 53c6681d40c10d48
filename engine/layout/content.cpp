#include "layout/content.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <serrate/error.hpp>

#include "base/text.hpp"
#include "layout/packing/branches.hpp"
#include "layout/packing/deferred_fields.hpp"
#include "layout/stored/rows.hpp"
#include "runtime/graph/expression.hpp"

namespace serrate {

struct Content::Body {
  using Variant = std::variant<Unknown, Primitive, List, Record, Option, Union>;

  // Works out what follows from the node and its children.
  static Content make(Variant node, Device& device, const Length& length, Parameters parameters) {
    auto body = std::make_shared<Body>(Body{std::move(node), &device, length, std::move(parameters)});
    Content content(body);
    const List* list = content.list();
    if (list != nullptr && !body->parameters.empty()) {
      const std::string kind = body->parameters.text("__array__");
      const Primitive* bytes = list->content.primitive();
      body->is_string = (kind == "string" || kind == "bytestring") && bytes != nullptr && bytes->dtype == SERRATE_UINT8;
    }
    const std::span<const Content> children = content.children();
    const int added = content.dimension() != nullptr ? 1 : 0;
    if (!children.empty()) body->least_depth = INT32_MAX;
    for (const Content& child : children) {
      body->least_depth = std::min(body->least_depth, child.least_depth() + added);
      body->most_depth = std::max(body->most_depth, child.most_depth() + added);
      body->nesting = std::max(body->nesting, child.body_->nesting + 1);
      body->nodes += child.body_->nodes;
      body->has_lists |= child.has_lists();
    }
    body->has_lists |= list != nullptr && !list->lists->size();
    if (body->nesting > kMostNesting) {
      throw Error(ErrorKind::value, fmt::format("the type is nested more than {} deep", kMostNesting));
    }
    if (body->nodes > kMostTypeNodes) {
      throw Error(ErrorKind::value, fmt::format("the type has more than {} fields and levels in all", kMostTypeNodes));
    }
    return content;
  }

  static const Body& of(const Content& content) { return *content.body_; }

  Variant node;
  Device* device;
  Length length;
  Parameters parameters;
  bool is_string = false;
  bool has_lists = false;
  int least_depth = 1;
  int most_depth = 1;
  int nesting = 1;
  std::int64_t nodes = 1;
  std::shared_ptr<const StoredRows> stored = nullptr;
  /// Stands in for an empty record in `node`.
  std::shared_ptr<DeferredFields> deferred = nullptr;
  bool has_stored_items = false;
};

const Unknown* Content::unknown() const { return std::get_if<Unknown>(&body_->node); }
const Primitive* Content::primitive() const { return std::get_if<Primitive>(&body_->node); }
const List* Content::list() const { return std::get_if<List>(&body_->node); }
const Record* Content::record() const {
  return body_->deferred ? &body_->deferred->record() : std::get_if<Record>(&body_->node);
}
const Option* Content::option() const { return std::get_if<Option>(&body_->node); }
const Union* Content::as_union() const { return std::get_if<Union>(&body_->node); }
const List* Content::dimension() const { return body_->is_string ? nullptr : list(); }
bool Content::is_string() const { return body_->is_string; }
Device& Content::device() const { return *body_->device; }
const Length& Content::length() const { return body_->length; }
const Parameters& Content::parameters() const { return body_->parameters; }
int Content::least_depth() const { return body_->least_depth; }
int Content::most_depth() const { return body_->most_depth; }
bool Content::has_lists() const { return body_->has_lists; }

Content Content::with_parameters(Parameters parameters) const {
  if (parameters.empty() && body_->parameters.empty()) return *this;
  return Body::make(body_->deferred ? *record() : body_->node, device(), length(), std::move(parameters));
}

const StoredRows* stored_rows(const Content& content) { return Content::Body::of(content).stored.get(); }

Content with_stored_rows(const Content& content, std::shared_ptr<const StoredRows> stored) {
  const auto body = std::make_shared<Content::Body>(Content::Body::of(content));
  body->stored = std::move(stored);
  return Content(body);
}

DeferredFields* deferred_fields(const Content& content) { return Content::Body::of(content).deferred.get(); }

Content make_deferred_record(DeferredFields::Rows rows) {
  const Content::Body& like = Content::Body::of(rows.source);
  Content::Body body{Record(),         like.device,     rows.indexes.back().length(),
                     like.parameters,  false,           like.has_lists,
                     like.least_depth, like.most_depth, like.nesting,
                     like.nodes};
  body.deferred = std::make_shared<DeferredFields>(std::move(rows));
  return Content(std::make_shared<const Content::Body>(std::move(body)));
}

bool has_stored_items(const Content& content) { return Content::Body::of(content).has_stored_items; }

Content with_stored_items(const Content& content) {
  const auto body = std::make_shared<Content::Body>(Content::Body::of(content));
  body->has_stored_items = true;
  return Content(body);
}

std::span<const Content> Content::children() const {
  if (const List* node = list()) return {&node->content, 1};
  if (const Option* node = option()) return {&node->content, 1};
  if (const Record* node = record()) return node->fields;
  if (const Union* node = as_union()) return node->branches;
  return {};
}

std::optional<std::size_t> Record::find(const std::string& name) const {
  const auto found = std::find(names.begin(), names.end(), name);
  return found == names.end() ? std::nullopt : std::optional<std::size_t>(found - names.begin());
}

std::size_t Record::index(const std::string& name) const {
  if (const auto found = find(name)) return *found;
  std::string message = "no field " + not_among(name, names);
  // A branch of NanoAOD, such as Muon_pt, after the schema has grouped it.
  for (std::size_t k = 0; k < names.size() && message.back() != '?'; ++k) {
    if (!name.starts_with(names[k] + "_")) continue;
    const std::string rest = name.substr(names[k].size() + 1);
    if (std::ranges::count(field_names(fields[k]), rest) != 0) {
      message += "; did you mean " + printable(names[k]) + "." + printable(rest) + "?";
    }
  }
  throw Error(ErrorKind::index, message);
}

Buffer Union::is_branch(std::size_t branch) const { return equal(tags, static_cast<std::int64_t>(branch)); }

Content make_unknown(Device& device, const Length& length, std::string refusal) {
  return Content::Body::make(Unknown{std::move(refusal)}, device, length, {});
}

Content make_primitive(Primitive primitive, Parameters parameters) {
  const Buffer data = primitive.data;
  return Content::Body::make(std::move(primitive), data.device(), data.length(), std::move(parameters));
}

Content make_numbers(const Buffer& data) { return make_primitive({data.dtype(), data}); }

Content make_list(const ListsPtr& lists, const Content& content, Parameters parameters) {
  return Content::Body::make(List{lists, content}, content.device(), lists->count(), std::move(parameters));
}

Content make_regular(const Content& content, std::int64_t size, const Length& count, Parameters parameters) {
  return make_list(Lists::regular(content.device(), size, count), content, std::move(parameters));
}

Content make_string(const ListsPtr& lists, const Buffer& bytes, bool is_text) {
  return make_list(lists, make_primitive({SERRATE_UINT8, bytes}, {"__array__", is_text ? "char" : "byte"}),
                   {"__array__", is_text ? "string" : "bytestring"});
}

Content make_record(Device& device, const Length& length, std::vector<Content> fields,
                    std::optional<std::vector<std::string>> names, Parameters parameters) {
  const bool is_tuple = !names;
  Record record{std::move(names).value_or(std::vector<std::string>{}), is_tuple, std::move(fields)};
  for (std::size_t k = record.names.size(); k < record.fields.size(); ++k) record.names.push_back(std::to_string(k));
  return Content::Body::make(std::move(record), device, length, std::move(parameters));
}

Content with_fields(const Content& like, const Length& length, std::vector<Content> fields) {
  const Record& record = *like.record();
  Device& device = fields.empty() ? like.device() : fields[0].device();
  return Content::Body::make(Record{record.names, record.is_tuple, std::move(fields)}, device, length,
                             like.parameters());
}

Content make_option(const Buffer& valid, const Content& content, const Parameters& parameters) {
  if (!valid) return content;
  if (const Union* node = content.as_union()) {
    std::vector<Content> branches;
    for (const Content& branch : node->branches) branches.push_back(make_option(valid, branch));
    // A missing item needs a real tag, and the one under the mask may be anything.
    return make_union(choose(valid, node->tags, 0), std::move(branches), content.parameters().updated(parameters));
  }
  const Option* inner = content.option();
  if (inner == nullptr) {
    return Content::Body::make(Option{valid, blank(content, valid)}, content.device(), content.length(), parameters);
  }
  const Buffer mask = both(valid, inner->valid);
  const Content below = blank(inner->content, valid);
  return Content::Body::make(Option{mask, assume_blank(below, mask)}, content.device(), content.length(),
                             content.parameters().updated(parameters));
}

Content make_union(const Buffer& tags, std::vector<Content> branches, Parameters parameters) {
  if (branches.size() > kMostBranches) {
    throw Error(ErrorKind::type, fmt::format("a union can have at most {} types", kMostBranches));
  }
  const bool optional = std::any_of(branches.begin(), branches.end(), [](const Content& b) { return b.option(); });
  Union node{convert(tags, SERRATE_INT8), std::move(branches)};
  for (std::size_t k = 0; k < node.branches.size(); ++k) {
    Content& branch = node.branches[k];
    if (branch.has_lists()) branch = blank(branch, node.is_branch(k));
    if (optional && branch.option() == nullptr) branch = make_option(bools(tags.device(), true, tags.length()), branch);
  }
  return Content::Body::make(std::move(node), tags.device(), tags.length(), std::move(parameters));
}

Content blank(const Content& content, const Buffer& mask) {
  if (!mask || !content.has_lists() || mask.constant() == 1U) return content;
  if (const List* list = content.list()) {
    if (list->lists->size()) {
      return make_list(list->lists, blank(list->content, list->lists->spread(mask)), content.parameters());
    }
    const ListsPtr lists = list->lists->blank(mask);
    return lists == list->lists ? content : make_list(lists, list->content, content.parameters());
  }
  std::vector<Content> children;
  for (const Content& child : content.children()) children.push_back(blank(child, mask));
  if (std::equal(children.begin(), children.end(), content.children().begin(), std::mem_fn(&Content::is))) {
    return content;
  }
  if (content.record() != nullptr) return with_fields(content, content.length(), std::move(children));
  Content::Body::Variant node;
  if (const Option* option = content.option()) {
    node = Option{option->valid, children[0]};
  } else {
    node = Union{content.as_union()->tags, std::move(children)};
  }
  return Content::Body::make(std::move(node), content.device(), content.length(), content.parameters());
}

const Content& assume_blank(const Content& content, const Buffer& mask) {
  if (!mask || !content.has_lists()) return content;
  if (const List* list = content.list()) {
    if (!list->lists->size()) list->lists->mark_blank(mask);
  } else {
    for (const Content& child : content.children()) assume_blank(child, mask);
  }
  return content;
}

Buffer validity(const Content& content) {
  if (const Option* option = content.option()) return option->valid;
  const Union* node = content.as_union();
  if (node == nullptr || node->branches[0].option() == nullptr) return {};
  Buffer valid = node->branches[0].option()->valid;
  for (std::size_t k = 1; k < node->branches.size(); ++k) {
    valid = select(node->is_branch(k), node->branches[k].option()->valid, valid);
  }
  return valid;
}

Content without_option(const Content& content) {
  if (const Option* option = content.option()) return option->content;
  const Union* node = content.as_union();
  if (node == nullptr || node->branches[0].option() == nullptr) return content;
  Union plain{node->tags, {}};
  for (const Content& branch : node->branches) plain.branches.push_back(without_option(branch));
  return Content::Body::make(std::move(plain), content.device(), content.length(), content.parameters());
}

std::vector<std::string> field_names(const Content& content) {
  if (const Record* record = content.record()) return record->names;
  if (content.children().empty()) return {};
  std::vector<std::string> names = field_names(content.children()[0]);
  for (const Content& branch : content.children().subspan(1)) {
    const std::vector<std::string> others = field_names(branch);
    std::erase_if(names, [&](const std::string& name) { return std::count(others.begin(), others.end(), name) == 0; });
  }
  return names;
}

namespace {

void collect_buffers(const Content& content, std::vector<Buffer>& buffers) {
  if (const Primitive* primitive = content.primitive()) {
    buffers.push_back(primitive->data);
    if (primitive->imaginary) buffers.push_back(primitive->imaginary);
  } else if (const List* list = content.list()) {
    for (const Buffer& buffer : list->lists->buffers()) buffers.push_back(buffer);
  } else if (const Option* option = content.option()) {
    buffers.push_back(option->valid);
  } else if (const Union* node = content.as_union()) {
    buffers.push_back(node->tags);
  }
  for (const Content& child : content.children()) collect_buffers(child, buffers);
}

}  // namespace

std::vector<Buffer> buffers_of(const Content& content) {
  std::vector<Buffer> buffers;
  collect_buffers(content, buffers);
  return buffers;
}

void require_supported(const Content& content) {
  const Unknown* unknown = content.unknown();
  if (unknown != nullptr && !unknown->refusal.empty()) throw Error(ErrorKind::type, unknown->refusal);
}

}  // namespace serrate
