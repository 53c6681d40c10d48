// Maps Arrow's types onto the layout, over an array in memory or over columns that are read when needed.
#include "io/arrow/import.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <serrate/io.hpp>
#include <sstream>

#include "base/text.hpp"
#include "io/arrow/leaf_cache.hpp"
#include "io/arrow/missing_rows.hpp"
#include "io/arrow/notes.hpp"
#include "io/arrow/type_labels.hpp"
#include "layout/merge.hpp"
#include "layout/take.hpp"
#include "layout/validate.hpp"
#include "ops/traverse.hpp"
#include "runtime/device/backend_name.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/holdings.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;

constexpr int64_t kDictionary = -1;

int64_t count_leaves(const ArrowSchema& schema, int depth = 0) {
  if (depth > kMostNesting)
    throw Error(ErrorKind::value, fmt::format("the type is nested more than {} deep", kMostNesting));
  int64_t leaves = 0;
  for (int64_t k = 0; k < schema.n_children; ++k) leaves += count_leaves(*schema.children[k], depth + 1);
  return std::max<int64_t>(leaves, 1);
}

// The values of a larger dictionary are not worth remembering unless it is ordered.
constexpr int64_t kMostCategories = 1024;

// As in Awkward, a time of day is a datetime on the first day of 1970.
std::optional<Dtype> dtype_of(std::string_view format) {
  if (format == "b") return Dtype(SERRATE_BOOL);
  if (format == "tiM") return Dtype(SERRATE_INT64, Dtype::Family::timedelta, "M");
  const auto storage = arrow_storage(format);
  if (!storage || format[0] != 't') return storage;
  const std::string unit =
      format[2] == 's' || format[2] == 'D' ? std::string(1, format[2]) : std::string{format[2], 's'};
  return Dtype(SERRATE_INT64, format[1] == 'D' ? Dtype::Family::timedelta : Dtype::Family::datetime, unit);
}

// One node of the schema, and how to find its data.
struct Field {
  const ArrowSchema& schema;
  const Notes& notes;
  std::string name;
  /// The children to take from the root of what is read.
  std::vector<int64_t> path = {};
  int64_t first_leaf = 0;
  int64_t last_leaf = 0;
  /// Whether a leaf's array holds only the way to that leaf here.
  bool is_pruned = false;
  /// Whether it lies in a dictionary or an extension type, which are written with the offsets that they had.
  bool keeps_offsets = false;

  std::string_view format() const { return schema.format; }
  /// Unions and runs have their nulls in their children, and come from a source with all of those.
  bool has_bitmap() const { return !format().starts_with("+u") && format() != "+r"; }
  /// What messages call one of its buffers.
  std::string buffer_name(const char* role) const { return name.empty() ? role : name + "-" + role; }

  std::vector<Field> children() const {
    std::vector<Field> fields;
    const bool prunes = is_pruned && has_bitmap();
    int64_t leaf = first_leaf;
    for (int64_t k = 0; k < schema.n_children; ++k) {
      const ArrowSchema& child = *schema.children[k];
      const std::string part =
          format() != "+s" ? "" : (name.empty() ? "" : ".") + std::string(child.name ? child.name : "");
      fields.push_back({child, notes.child(k), name + part, path, first_leaf, last_leaf, prunes,
                        keeps_offsets || is_extension(schema)});
      fields.back().path.push_back(prunes ? 0 : k);
      if (!prunes) continue;
      fields.back().first_leaf = leaf;
      fields.back().last_leaf = leaf += count_leaves(child);
    }
    return fields;
  }
};

class Importer {
 public:
  using Extract = std::function<HostItems(const Window&)>;

  Importer(Device& device, std::shared_ptr<const ArrowData> data) : device_(device), data_(std::move(data)) {}
  Importer(Device& device, const std::shared_ptr<const ColumnSource>& source, int64_t leaves)
      : device_(device),
        source_(source),
        cache_(std::make_shared<LeafCache>(source, leaves)),
        name_(printable(source->name())),
        has_empty_missing_lists_(source->has_empty_missing_lists()) {}

  Content read(const Field& field, const Length& length, bool nullable) const {
    if (field.format() == "n" && field.notes.is_plain_unknown) return make_unknown(device_, length);
    Buffer valid;
    if (field.format() == "n") {
      valid = bools(device_, false, length);
    } else if (nullable && field.has_bitmap()) {
      valid = read_mask(field, length);
    }
    Content content =
        field.schema.dictionary != nullptr ? read_dictionary(field, length, valid) : read_values(field, length);
    if (content.unknown() != nullptr && !content.unknown()->refusal.empty()) return content;
    if (!field.notes.parameters.empty() && field.schema.dictionary == nullptr) {
      content = content.with_parameters(content.parameters().updated(field.notes.parameters));
    }
    content = labelled(content, labels_of(field.schema, field.keeps_offsets || is_extension(field.schema)));
    if (valid && content.primitive() != nullptr && content.primitive()->dtype.is_time()) {
      content = with_nat(field, content, valid);
    }
    // With nothing missing, lists need no emptying and so stay packed.
    const bool is_full = data_ && valid && content.has_lists() && !window(data_, name_, field.path).has_nulls();
    if ((has_empty_missing_lists_ || is_full) && field.schema.dictionary == nullptr) assume_blank(content, valid);
    if (field.notes.size >= 0 && content.list() != nullptr && !content.list()->lists->size()) {
      content = restore_size(content, field.notes.size, valid);
    }
    return make_option(valid, content, field.notes.option_parameters);
  }

 private:
  static bool is_nullable(const Field& field) { return (field.schema.flags & ARROW_FLAG_NULLABLE) != 0; }
  Content read_child(const Field& child, const Length& length) const { return read(child, length, is_nullable(child)); }

  // Most writers call every column nullable, and most columns miss nothing. Then no bits need unpacking.
  Buffer read_mask(const Field& field, const Length& length) const {
    const auto if_any_is_missing = [](const Window& w) { return w.has_nulls() ? w.validity() : HostItems(); };
    const Buffer bits = generated(device_, source(field, "mask", SERRATE_UINT8, if_any_is_missing));
    const auto unpack = [bits, length] {
      return bits.length().get() == 0 ? bools(bits.device(), true, length) : unpack_bits(bits, length, true);
    };
    if (!data_) return defined_later(SERRATE_BOOL, length, {bits}, unpack);
    materialize({&bits, 1});
    return unpack();
  }

  static Content labelled(const Content& content, const Parameters& labels) {
    if (labels.empty() || content.unknown() != nullptr) return content;
    if (const Option* option = content.option()) {
      return make_option(option->valid, labelled(option->content, labels), content.parameters());
    }
    // The entries of a map have its label too, so that other records in their place do not pass for them.
    const bool is_map = labels.text(kFormatLabel) == "+m" && content.list() != nullptr;
    return (is_map ? with_children(content, {labelled(content.children()[0], {kFormatLabel, "+m"})}) : content)
        .with_parameters(content.parameters().updated(labels));
  }

  // Turns the nulls that stand for NaT back into it, and takes them out of `valid`.
  Content with_nat(const Field& field, const Content& times, Buffer& valid) const {
    using Nat = Notes::Nat;
    const Nat how = field.notes.nat;
    // An array of pyarrow's has lost its notes, but its memory can be looked at.
    if (field.schema.dictionary != nullptr ||
        (how == Nat::none && !(data_ && window(data_, name_, field.path).has_nulls()))) {
      return times;
    }
    Buffer is_nat = ~valid;
    if (how == Nat::none || how == Nat::marked) is_nat = is_nat & equal(read_stored(field, times.length()), kNatMark);
    if (how == Nat::none && !first_true(is_nat)) return times;
    valid = valid | is_nat;
    if (how == Nat::null || (how == Nat::none && field.path.empty() && !first_true(~valid))) valid = {};
    return make_primitive({times.primitive()->dtype, choose(is_nat, kNotATime, times.primitive()->data)},
                          times.parameters());
  }

  Buffer read_stored(const Field& field, const Length& length) const {
    const serrate_dtype storage = arrow_storage(field.format()).value_or(SERRATE_INT64);
    return buffer(field, "data", storage, length, [storage](const Window& w) { return w.values(storage); });
  }

  Buffer read_bytes(const Field& field, const Length& count) const {
    return buffer(field, "bytes", SERRATE_UINT8, count, &Window::bytes);
  }

  Content read_intervals(const Field& field, const Length& length) const {
    const int64_t width = arrow_width(field.format()).value_or(0);
    const Buffer bytes = read_bytes(field, length * width);
    const auto part = [&](int first, int size) {
      Buffer number = filled(device_, 0, length);
      for (int k = 0; k < size; ++k) {
        number = number | convert(gather(bytes, iota(device_, length) * width + (first + k)), SERRATE_INT64) << 8 * k;
      }
      return make_numbers(convert(number, size == 4 ? SERRATE_INT32 : SERRATE_INT64));
    };
    using Names = std::vector<std::string>;
    if (width == 8) return make_record(device_, length, {part(0, 4), part(4, 4)}, Names{"days", "milliseconds"});
    return make_record(device_, length, {part(0, 4), part(4, 4), part(8, 8)}, Names{"months", "days", "nanoseconds"});
  }

  Content read_views(const Field& field, const Length& length) const {
    const Buffer starts =
        buffer(field, "starts", SERRATE_INT64, length, [](const Window& w) { return w.values(SERRATE_INT64); });
    const Buffer sizes = buffer(field, "sizes", SERRATE_INT64, length, &Window::sizes);
    const CheckedLists checked = check_ranges(starts, starts + sizes, field.buffer_name("starts"));
    return make_list(checked.lists, take(read_child(field.children()[0], checked.content_length), checked.items));
  }

  Content read_runs(const Field& field, const Length& length) const {
    const Buffer runs = buffer(field, "runs", SERRATE_INT64, length, &Window::runs);
    const Field values = field.children()[1];
    return take(read_child(values, reach_into(values, runs, {})), runs);
  }

  Content read_values(const Field& field, const Length& length) const {
    const std::string_view format = field.format();
    const auto size = arrow_fixed_size(format);
    if (format == "n") return make_unknown(device_, length);
    if (format.starts_with('?')) {
      return make_unknown(
          device_, length,
          fmt::format("column {} of {} cannot be read: {}", quote(field.name), name_, format.substr(1)));
    }
    if (format == "+s") return read_struct(field, length);
    if (format.starts_with("+u")) return read_union(field, length);
    if (format == "+r" && field.schema.n_children == 2) return read_runs(field, length);
    if ((format == "+vl" || format == "+vL") && field.schema.n_children == 1) return read_views(field, length);
    if (format == "tiD" || format == "tin") return read_intervals(field, length);
    if (const auto type = arrow_decimal(format)) {
      return make_decimals(*type, read_bytes(field, length * (type->bits / 8)), length);
    }
    const bool is_list = (format == "+l" || format == "+L" || format == "+m" || (size && format[0] == '+')) &&
                         field.schema.n_children == 1;
    const bool is_text = format == "u" || format == "U" || format == "vu";
    if (is_list || is_text || format == "z" || format == "Z" || format == "vz" || (size && format[0] == 'w')) {
      const ListsPtr lists = size ? Lists::regular(device_, *size, length) : read_offsets(field, length);
      if (is_list) return make_list(lists, read_child(field.children()[0], lists->total()));
      return make_string(lists, read_bytes(field, lists->total()), is_text);
    }
    const std::optional<Dtype> dtype = format.starts_with('+') ? std::nullopt : dtype_of(format);
    if (!dtype) {
      return make_unknown(device_, length,
                          fmt::format("column {} of {} has a type that Serrate lacks: Arrow's format {}",
                                      quote(field.name), name_, quote(format)));
    }
    if (dtype->is_bool()) {
      return make_numbers(
          unpack_bits(buffer(field, "data", SERRATE_UINT8, bytes_for(length), &Window::bits), length, true));
    }
    const Primitive numbers{*dtype, convert(read_stored(field, length), dtype->storage)};
    const Dtype noted = field.notes.dtype.empty() ? *dtype : Dtype::named(field.notes.dtype);
    const bool is_recast = noted.is_time() ? dtype->storage == SERRATE_INT64 : noted.is_bool() && dtype->is_integer();
    return make_primitive(is_recast ? convert(numbers, noted) : numbers);
  }

  // Columns may come with offsets and indexes of any width, so they are planned for the widest.
  serrate_dtype index_dtype(const Field& field) const {
    return cache_ ? SERRATE_INT64 : arrow_storage(field.format()).value_or(SERRATE_INT64);
  }

  ListsPtr read_offsets(const Field& field, const Length& length) const {
    const serrate_dtype dtype = index_dtype(field);
    const Buffer offsets =
        buffer(field, "offsets", dtype, length + 1, [dtype](const Window& w) { return w.offsets(dtype); });
    return check_offsets(offsets, field.buffer_name("offsets")).lists;
  }

  static Content restore_size(const Content& content, int64_t size, const Buffer& valid) {
    const List& list = *content.list();
    const Buffer counts = list.lists->counts();
    const Buffer starts = defined_later(SERRATE_INT64, content.length(), list.lists->buffers(), [=] {
      if (const auto bad = Place{.live = valid}.first(differs(counts, size) & differs(counts, 0))) {
        throw Error(ErrorKind::value,
                    fmt::format("list {} does not have the {} items that the file's metadata says", *bad, size));
      }
      return list.lists->starts();
    });
    const ListsPtr lists = Lists::regular(content.device(), size, content.length());
    return make_list(lists, take_live(list.content, lists->spread(starts) + lists->ranks(), lists->spread(counts > 0)),
                     content.parameters());
  }

  Content read_struct(const Field& field, const Length& length) const {
    std::vector<Content> fields;
    std::vector<std::string> names;
    std::map<std::string, std::size_t> seen;
    for (const Field& child : field.children()) {
      const auto [entry, is_new] = seen.emplace(child.schema.name == nullptr ? "" : child.schema.name, fields.size());
      if (is_new) {
        names.push_back(entry->first);
        fields.push_back(read_child(child, length));
      } else {
        fields[entry->second] =
            make_unknown(device_, length, fmt::format("{} has two columns named {}", name_, quote(child.name)));
      }
    }
    if (field.notes.dtype.starts_with("complex") && fields.size() == 2 && fields[0].primitive() &&
        fields[1].primitive()) {
      const Dtype dtype = Dtype::named(field.notes.dtype);
      return make_primitive({dtype, convert(fields[0].primitive()->data, dtype.storage),
                             convert(fields[1].primitive()->data, dtype.storage)});
    }
    return make_record(device_, length, std::move(fields), field.notes.is_tuple ? std::nullopt : std::optional(names));
  }

  Content read_union(const Field& field, const Length& length) const {
    const std::vector<Field> children = field.children();
    const Buffer ids = buffer(field, "tags", SERRATE_INT8, length, &Window::type_ids);
    Buffer tags = filled(device_, -1, length);
    std::istringstream listed(std::string(field.format().substr(std::min<std::size_t>(4, field.format().size()))));
    int64_t branch = 0;
    for (int id = 0; listed >> id; listed.ignore()) tags = choose(equal(ids, id), branch++, tags);
    if (children.empty() || branch != std::ssize(children))
      throw Error(ErrorKind::value, name_ + " has a malformed union");
    const Union shape{check_tags(tags, children.size(), field.buffer_name("tags")), {}};
    Buffer index;
    if (field.format()[2] == 'd') {
      index = check_index(buffer(field, "index", SERRATE_INT32, length, &Window::union_offsets), {},
                          field.buffer_name("index"));
    }
    std::vector<Content> branches;
    for (const Field& child : children) {
      const Buffer here = shape.is_branch(branches.size());
      branches.push_back(index ? take_live(read_child(child, reach_into(child, index, here)), index, here)
                               : read_child(child, length));
    }
    const bool plain =
        branches.size() > 1 && std::none_of(branches.begin(), branches.end(), std::mem_fn(&Content::as_union));
    return plain ? make_union(shape.tags, std::move(branches)) : unite(shape.tags, branches);
  }

  Content read_dictionary(const Field& field, const Length& length, const Buffer& valid) const {
    const serrate_dtype dtype = index_dtype(field);
    // A file's type is decided before its values are read.
    const auto indexes = [dtype, allows_nulls = valid || data_, name = name_, column = field.name](const Window& w) {
      if (allows_nulls || !w.dictionary().has_nulls()) return w.values(dtype);
      throw Error(ErrorKind::value,
                  fmt::format("column {} of {} is not nullable, but its dictionary has a null", quote(column), name));
    };
    const Buffer given = buffer(field, "index", dtype, length, indexes);
    const Buffer index = check_index(given, valid, field.buffer_name("index"));
    Field values{*field.schema.dictionary, field.notes.child(0), field.name, field.path,
                 field.first_leaf,         field.last_leaf};
    values.path.push_back(kDictionary);
    values.keeps_offsets = true;
    const Length reach = reach_into(values, index, valid);
    const bool may_have_nulls = data_ ? window(data_, name_, values.path).has_nulls() : valid && is_nullable(values);
    Content items = read(values, reach, may_have_nulls);
    if (const std::string known = categories(field, values); !known.empty()) {
      items = labelled(items, {kCategoriesLabel, known});
    }
    return take_live(items, index, valid);
  }

  // The label of a dictionary's values, or nothing. A file's are read now, and so only if their order has a meaning.
  std::string categories(const Field& field, const Field& values) const {
    const bool is_ordered = (field.schema.flags & ARROW_FLAG_DICTIONARY_ORDERED) != 0;
    const bool is_flat =
        arrow_width(values.format()) || (values.schema.n_children == 0 && arrow_storage(values.format()));
    if (!is_flat || values.schema.dictionary != nullptr || (!is_ordered && !data_)) return {};
    std::shared_ptr<const ArrowData> data = data_;
    if (!data) {
      // All batches of an IPC file have the same dictionary.
      const std::shared_ptr<const ColumnSource> part = source_->groups().size() > 1 ? source_->part(0, 1) : nullptr;
      const auto leaf = std::make_shared<ArrowData>();
      (part ? part : source_)->read(field.first_leaf, &leaf->schema, &leaf->array);
      data = leaf;
    }
    const Window all = window(data, name_, values.path);
    return is_ordered || all.length() <= kMostCategories ? pack_texts(all.texts()) : "";
  }

  static Window window(const std::shared_ptr<const ArrowData>& data, const std::string& name,
                       const std::vector<int64_t>& path) {
    Window window(data, name);
    for (const int64_t child : path) window = child == kDictionary ? window.dictionary() : window.child(child);
    return window;
  }

  // How many of the target's items the index needs, which it must have.
  Length reach_into(const Field& target, const Buffer& index, const Buffer& used) const {
    const Length reach = reach_of(index, used);
    const auto only_length = [](const Window& window) { return HostItems{nullptr, SERRATE_UINT8, window.length()}; };
    const Length count = generated(device_, source(target, "items", SERRATE_UINT8, only_length)).length();
    const Length checked = computed_length({reach, count}, [reach, count, name = target.buffer_name("index")] {
      if (reach.get() <= count.get()) return reach.get();
      throw Error(ErrorKind::value, fmt::format("buffer {} is not valid: it has the index {} into {}", quote(name),
                                                reach.get() - 1, counted(count.get(), "item")));
    });
    return data_ ? checked.get() : checked;
  }

  Source source(const Field& field, const char* role, serrate_dtype dtype, Extract extract) const {
    const auto generate = [data = data_, cache = cache_, name = name_, path = field.path, first = field.first_leaf,
                           last = field.last_leaf, extract = std::move(extract),
                           device = &device_](const Demand& demand) {
      const HostItems items = extract(window(data ? data : cache->any_of(first, last, demand), name, path));
      return data ? items : counted_for(*device, items);
    };
    const bool is_one_leaf = cache_ && field.last_leaf - field.first_leaf == 1;
    return {field.buffer_name(role), dtype, generate, is_one_leaf ? cache_->key(field.first_leaf) : nullptr};
  }

  Buffer buffer(const Field& field, const char* role, serrate_dtype dtype, const Length& length,
                Extract extract) const {
    Buffer result = generated(device_, source(field, role, dtype, std::move(extract)), length);
    if (data_) materialize({&result, 1});
    return result;
  }

  Device& device_;
  std::shared_ptr<const ArrowData> data_;
  std::shared_ptr<const ColumnSource> source_;
  std::shared_ptr<LeafCache> cache_;
  std::string name_ = "the Arrow array";
  bool has_empty_missing_lists_ = false;
};

// A table with one nameless column stands for that column.
Array without_table(const Content& content, const Notes& notes) {
  const Record* record = content.record();
  if (record == nullptr || record->fields.empty()) return wrap(content);
  const Content rows = with_missing_rows(content, notes);
  return wrap(rows.is(content) && record->names == std::vector<std::string>{""} ? record->fields[0] : rows);
}

}  // namespace

Array from_arrow(ArrowSchema* schema, ArrowArray* array, const Backend& backend) {
  ArrowData given;
  if (schema != nullptr) given.schema = std::exchange(*schema, {});
  if (array != nullptr) given.array = std::exchange(*array, {});
  const auto data = std::make_shared<ArrowData>(std::move(given));
  if (data->schema.release == nullptr || data->array.release == nullptr) {
    throw Error(ErrorKind::value, "the Arrow schema or array has been released already");
  }
  count_leaves(data->schema);
  const Notes notes = read_notes(data->schema);
  // Producers call every array nullable, so the outermost has an option only if something is missing.
  const bool has_bitmap = data->array.n_buffers > 0 && data->array.buffers[0] != nullptr;
  return without_table(Importer(backend.device(), data)
                           .read({data->schema, notes}, data->array.length, has_bitmap && data->array.null_count != 0),
                       notes);
}

Content import_columns(const std::shared_ptr<const ColumnSource>& source, const Backend& backend) {
  if (const int threads = parse_backend_name(backend.name()).threads; threads > 0) source->use_threads(threads);
  ArrowData table;
  source->schema(&table.schema);
  const Notes notes = read_notes(table.schema);
  const int64_t leaves = count_leaves(table.schema);
  const Field root{.schema = table.schema, .notes = notes, .last_leaf = leaves, .is_pruned = true};
  return without_table(Importer(backend.device(), source, leaves).read(root, source->rows(), false), notes)
      .state()
      .content;
}

}  // namespace serrate
