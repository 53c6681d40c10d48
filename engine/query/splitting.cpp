#include "query/splitting.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "layout/take.hpp"
#include "ops/broadcast.hpp"
#include "query/functions.hpp"

namespace serrate::query {
namespace {

using std::int64_t;
using Objects = std::vector<Object>;

// An argument as the operations will see it.
struct Operand {
  Content content;
  bool is_scalar;
  bool is_rows;
};

Operand operand_of(const Object& object) {
  if (object.share == Share::counts) refuse_split("a histogram can only be added to another, or be the result");
  if (object.share == Share::whole && depends_on_part(object))
    refuse_split("a list or dict of arrays joins their rows");
  const Array array = object.to_array();
  return {Call("", array)[0], array.is_scalar(), object.share == Share::rows};
}

void require_whole(std::string_view what, const Object& object) {
  if (depends_on_part(object)) refuse_split(fmt::format("{} must be the same for all rows", what));
}

// Arrays of equal length in every part line up in the whole too.
void require_same_rows(std::string_view what, const Content& a, const Content& b) {
  if (a.length().get() != b.length().get()) {
    refuse_split(fmt::format("{} pairs arrays that do not have the same rows", what));
  }
}

// With `numpy_rule`, regular arrays line up their innermost dimensions, so a shallow one has no axis of rows.
void require_paired(std::string_view what, const Objects& objects, bool numpy_rule) {
  std::vector<Operand> operands;
  Contents contents;
  for (const Object& object : objects) contents.push_back(operands.emplace_back(operand_of(object)).content);
  const int depth = numpy_rule ? numpy_depth(contents) : 0;
  const Operand* first = nullptr;
  for (const Operand& operand : operands) {
    const bool is_inner = depth > 1 && list_depth(operand.content) < depth;
    if (operand.is_rows) {
      if (is_inner) refuse_split(fmt::format("{} lines up the rows with an inner dimension, as in NumPy", what));
      if (first == nullptr) first = &operand;
      require_same_rows(what, first->content, operand.content);
    } else if (!is_inner && operand.content.length().get() != 1) {
      refuse_split(fmt::format("{} pairs the rows with those of an array that is not streamed", what));
    }
  }
}

void require_inner_axis(std::string_view what, const Object& array, const Axis& axis) {
  if (!axis || *axis == 0 || *axis <= -operand_of(array).content.least_depth()) {
    refuse_split(fmt::format("{} with axis={} works across rows", what, axis ? std::to_string(*axis) : "None"));
  }
}

// ---- Subscripts

bool is_whole_range(const Object& entry) {
  const auto* range = entry.get_if<Range>();
  return range != nullptr && range->start.value_or(0) == 0 && !range->stop && range->step.value_or(1) == 1;
}

// What an entry holds, unless it is a range, an ellipsis or a new axis.
std::optional<Operand> index_of(const Object& entry) {
  if (entry.get_if<Range>() != nullptr || entry.get_if<Ellipsis>() != nullptr || entry.is_none()) return std::nullopt;
  Object index = entry;
  if (auto* sequence = std::get_if<Object::Sequence>(&index.value)) sequence->is_tuple = false;
  return operand_of(index);
}

// Whether an index array holds positions along the first axis, and not a mask or an index for each row.
bool picks_rows(const Content& index) {
  Content leaf = index;
  while (leaf.list() != nullptr && leaf.list()->lists->size()) leaf = Content(leaf.list()->content);
  const auto numbers = as_numbers(without_option(leaf), SERRATE_INT64);
  return numbers && !numbers->dtype.is_bool() && (leaf.is(index) || leaf.option() == nullptr);
}

void check_subscript(const Object& target, const Object& subscript) {
  const Operand array = operand_of(target);
  const auto* tuple = subscript.get_if<Object::Sequence>();
  // Fields apply wherever the records are, so they stand for no dimension.
  Objects entries = tuple != nullptr && tuple->is_tuple ? tuple->items : Objects{subscript};
  std::erase_if(entries, [](const Object& entry) {
    const auto index = index_of(entry);
    if (index && index->content.is_string()) require_whole("a field's name", entry);
    return index && index->content.is_string();
  });
  if (entries.empty()) return;

  int inner_dimensions = 0;
  bool has_inner_array = false;
  for (const Object& entry : std::span(entries).subspan(1)) {
    require_whole("an index after the first", entry);
    const auto index = index_of(entry);
    inner_dimensions += index ? index->content.most_depth() : entry.is_none() ? 0 : 1;
    has_inner_array |= index && !index->is_scalar;
  }
  const Object& entry = entries[0];
  const auto index = index_of(entry);
  if (index && index->is_rows) {
    if (has_inner_array) refuse_split("index arrays that are read in step must have the same rows");
    if (array.is_rows == picks_rows(index->content)) {
      refuse_split(array.is_rows ? "an array of positions picks among all rows"
                                 : "the index pairs the rows with those of an array that is not streamed");
    }
    if (array.is_rows) require_same_rows("the subscript", array.content, index->content);
    return;
  }
  const bool spans_rows = entry.get_if<Ellipsis>() != nullptr && inner_dimensions < array.content.least_depth();
  if (!spans_rows && !is_whole_range(entry)) {
    refuse_split(entry.is_none() ? "a new first axis puts all rows in one list"
                                 : "the subscript picks rows by position");
  }
}

// ---- Functions

struct Rule {
  /// Separated by spaces, as are the next.
  std::string_view functions;
  /// The parameters that may hold rows, which then pair off. "*" is the rest of those by position, and "arrays" a list
  /// or dict of arrays.
  std::string_view parameters;
  bool numpy_rule = false;
  /// Set for a function that works along an axis: the default.
  std::optional<Axis> axis = std::nullopt;
  /// For what the above cannot say.
  void (*check)(std::string_view name, const Arguments& arguments) = nullptr;
};

const Object* given(const Arguments& arguments, std::string_view name) {
  const Object* object = arguments.find(name);
  return object == nullptr || object->is_none() ? nullptr : object;
}

void refuse_always(std::string_view name, const Arguments& /*arguments*/) {
  refuse_split(fmt::format("{} needs all rows at once", name));
}

void check_where(std::string_view name, const Arguments& arguments) {
  if (arguments.rest().empty()) refuse_always(name, arguments);
}

bool keeps_order(const Content& content) {
  const auto children = content.children();
  return content.as_union() == nullptr && children.size() < 2 &&
         std::all_of(children.begin(), children.end(), keeps_order);
}

void check_flatten(std::string_view name, const Arguments& arguments) {
  const bool is_total = name == "ravel" || !arguments.axis(1);
  if (is_total && !keeps_order(operand_of(*arguments.find("array")).content)) {
    refuse_split(fmt::format("{} of records or unions does not keep the order of the rows", name));
  }
}

void check_unflatten(std::string_view name, const Arguments& arguments) {
  const Object& array = *arguments.find("array");
  const Operand counts = operand_of(*arguments.find("counts"));
  const int64_t axis = arguments.integer("axis", 0);
  // Then each part's counts must add up to its own items, which unflatten checks.
  if (counts.is_rows && operand_of(array).is_rows && axis == 0) return;
  if (!counts.is_scalar) refuse_split("the counts of unflatten run across rows");
  require_inner_axis(name, array, axis);
}

// A flat table serves every row, and a ragged one has a list for each.
void check_lookup(std::string_view name, const Arguments& arguments) {
  const Object& table = *arguments.find(name == "isin" ? "values" : "sorted");
  const Object& needles = *arguments.find(name == "isin" ? "array" : "values");
  if (list_depth(operand_of(table).content) != 1) return require_paired(name, {table, needles}, false);
  require_whole(fmt::format("the flat array that {} looks in", name), table);
  operand_of(needles);
}

// Only a ragged key groups within each row.
void check_group_by(std::string_view name, const Arguments& arguments) {
  const Operand key = operand_of(*arguments.find("key"));
  const bool are_rows = key.is_rows && operand_of(*arguments.find("array")).is_rows;
  if (!are_rows || list_depth(key.content) < 2) refuse_always(name, arguments);
}

void check_histogram(std::string_view /*name*/, const Arguments& arguments) {
  const Object* bins = arguments.find("bins");
  const bool is_count = bins == nullptr || (bins->get_if<Array>() != nullptr && bins->get_if<Array>()->is_scalar());
  if (is_count && given(arguments, "range") == nullptr) {
    refuse_split("histogram needs range= or edges, or each part would have its own bins");
  }
}

#define SERRATE_WORD(name) #name " "
constexpr Axis kNoAxis;
constexpr Rule kRules[] = {
    {SERRATE_UNARY_UFUNCS(SERRATE_WORD) SERRATE_BINARY_UFUNCS(SERRATE_WORD), "x x1 x2", true},
    {"isclose round clip real imag nan_to_num broadcast_arrays", "a b array min max *", true},
    {"where", "condition *", true, {}, check_where},
    {"nan_to_none values_astype zeros_like ones_like full_like from_regular to_packed is_none fill_none drop_none "
     "singletons unzip fields without_field with_name",
     "array"},
    {"mask with_field zip", "array mask what arrays"},
    {"flatten ravel", "array", false, {}, check_flatten},
    {"sum prod min max argmin argmax any all count count_nonzero ptp nansum nanprod nanmin nanmax nanargmin nanargmax "
     "median quantile",
     "array", false, kNoAxis},
    {"mean var std nanmean nanvar nanstd moment covar corr linear_fit", "x y weight", true, kNoAxis},
    {"softmax cumsum local_index sort argsort unique run_lengths", "x array", false, Axis(-1)},
    {"num pad_none firsts combinations argcombinations cartesian argcartesian", "array arrays", false, Axis(1)},
    {"concatenate", "arrays", false, Axis(0)},
    {"group_by", "array key", false, {}, check_group_by},
    {"histogram", "x weights", true, {}, check_histogram},
    {"len array_equal to_regular", "", false, {}, refuse_always},
    // These pair their arguments in their own ways.
    {"unflatten", "", false, {}, check_unflatten},
    {"isin searchsorted", "", false, {}, check_lookup},
};
#undef SERRATE_WORD

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  while (!text.empty()) {
    words.push_back(text.substr(0, text.find(' ')));
    text.remove_prefix(std::min(words.back().size() + 1, text.size()));
  }
  return words;
}

const Rule* find_rule(std::string_view function) {
  static const auto by_name = [] {
    std::map<std::string_view, const Rule*> rules;
    for (const Rule& rule : kRules) {
      for (const std::string_view name : words_of(rule.functions)) rules[name] = &rule;
    }
    return rules;
  }();
  const auto found = by_name.find(function);
  return found == by_name.end() ? nullptr : found->second;
}

Objects objects_in(const Arguments& arguments, std::string_view parameter) {
  if (parameter == "*") return arguments.rest();
  const Object* object = given(arguments, parameter);
  if (object == nullptr) return {};
  if (parameter != "arrays") return {*object};
  if (const auto* dict = object->get_if<Object::Dict>()) return dict->items;
  if (object->share != Share::whole) refuse_split("an array in place of a list of arrays is taken apart by rows");
  return object->to_items();
}

std::size_t count_dependent(std::span<const Object> objects) {
  std::size_t count = 0;
  for (const Object& object : objects) count += object.share != Share::whole ? 1 : count_dependent(object.items());
  return count;
}

Share share_of_call(const Node& node, const Objects& children) {
  const Function& function = find_function(node.text);
  const std::string_view name = function.name;
  const Arguments arguments(name, function.signature, children, keyword_names(node));
  if (name == "len" && arguments.find("x")->get_if<Object::Sequence>() != nullptr) return Share::whole;
  const Rule* rule = find_rule(name);
  if (rule == nullptr) refuse_split(fmt::format("{} may need all rows at once", name));
  if (rule->check != nullptr) rule->check(name, arguments);
  if (rule->parameters.empty()) return Share::rows;

  Objects operands;
  for (const std::string_view parameter : words_of(rule->parameters)) {
    for (const Object& object : objects_in(arguments, parameter)) {
      operands.push_back(object);
      if (rule->axis && parameter != "weight" && !operand_of(object).is_scalar) {
        require_inner_axis(name, object, arguments.axis(*rule->axis));
      }
    }
  }
  if (count_dependent(operands) != count_dependent(children)) {
    refuse_split(fmt::format("the other arguments of {} must be the same for all rows", name));
  }
  require_paired(name, operands, arguments.flag("right_broadcast", rule->numpy_rule));
  return name == "fields" ? Share::whole : name == "histogram" ? Share::counts : Share::rows;
}

Share share_of_operator(const Operator& operation, const Objects& operands) {
  const auto is_histogram = [](const Object& operand) { return operand.get_if<Histogram>() != nullptr; };
  if (operation.function == "add" && std::all_of(operands.begin(), operands.end(), is_histogram)) {
    if (operands[0].share != operands[1].share)
      refuse_split("a histogram that is not streamed would count in each part");
    return Share::counts;
  }
  require_paired(operation.symbol, operands, true);
  return Share::rows;
}

}  // namespace

void refuse_split(const std::string& reason) { throw Error(ErrorKind::value, "cannot stream: " + reason); }

bool has_splitting_rule(std::string_view function) { return find_rule(function) != nullptr; }

bool depends_on_part(const Object& object) { return count_dependent({&object, 1}) != 0; }

Share share_of(const Node& node, const Objects& children) {
  switch (node.kind) {
    case NodeKind::list:
    case NodeKind::tuple:
    case NodeKind::dict:
      return Share::whole;
    case NodeKind::unary:
    case NodeKind::binary:
      return share_of_operator(*node.operation, children);
    case NodeKind::call:
      return share_of_call(node, children);
    case NodeKind::field:
      operand_of(children[0]);
      return Share::rows;
    case NodeKind::subscript:
      if (const auto* masking = children[0].get_if<Object::Masking>()) {
        require_paired("mask", {{masking->array, children[0].share}, children[1]}, false);
      } else if (children[0].get_if<Object::Sequence>() != nullptr || children[0].get_if<Object::Dict>() != nullptr) {
        require_whole("the index of a list or dict", children[1]);
        return Share::whole;
      } else {
        check_subscript(children[0], children[1]);
      }
      return Share::rows;
    default:
      refuse_split("the bounds of a range must be the same for all rows");
  }
}

void set_share(Object& object, Share share) {
  if (share == Share::whole) return;
  if (auto* several = std::get_if<Object::Sequence>(&object.value)) {
    for (Object& item : several->items) set_share(item, share);
    return;
  }
  if (const auto* array = object.get_if<Array>(); array != nullptr && array->is_scalar()) {
    refuse_split("this makes one value of all rows");
  }
  object.share = share;
}

}  // namespace serrate::query
