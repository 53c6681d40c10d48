#include "io/parquet/pages.hpp"

#include <arrow/array/data.h>
#include <arrow/buffer_builder.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/encoding.h>

#include <algorithm>
#include <array>

#include "base/cancellation.hpp"
#include "io/arrow/library/failures.hpp"

namespace serrate::files {
namespace {

using std::int16_t;
using std::int64_t;
using Data = std::shared_ptr<arrow::ArrayData>;
using Levels = std::span<const int16_t>;

/// Few enough levels to stay in the first cache between the passes over them.
constexpr int kBatch = 4096;

[[noreturn]] void refuse(const std::string& problem) { throw std::runtime_error("a page is damaged: " + problem); }

bool is_list(const arrow::DataType& type) {
  return type.id() == arrow::Type::LIST || type.id() == arrow::Type::LARGE_LIST;
}

bool is_stored_as_it_is(arrow::Type::type type, parquet::Type::type physical) {
  using Arrow = arrow::Type;
  if (physical == parquet::Type::INT32) return type == Arrow::INT32 || type == Arrow::UINT32;
  if (physical == parquet::Type::INT64) return type == Arrow::INT64 || type == Arrow::UINT64;
  if (physical == parquet::Type::FLOAT) return type == Arrow::FLOAT;
  return physical == parquet::Type::DOUBLE && type == Arrow::DOUBLE;
}

/// One kind of level in one page. A column whose highest level is 0 stores none.
class LevelStream {
 public:
  explicit LevelStream(int16_t highest) : highest_(highest) {}

  /// Each takes its levels from the front of `bytes`.
  void begin(parquet::Encoding::type encoding, int count, std::span<const std::uint8_t>& bytes) {
    if (highest_ > 0) skip(decoder_.SetData(encoding, highest_, count, bytes.data(), std::ssize(bytes)), bytes);
  }
  void begin_sized(int size, int count, std::span<const std::uint8_t>& bytes) {
    const std::uint8_t* first = bytes.data();
    skip(size, bytes);
    if (highest_ > 0) decoder_.SetDataV2(size, highest_, count, first);
  }

  Levels next(int count) {
    if (highest_ > 0 && decoder_.Decode(count, levels_.data()) != count) refuse("it has too few levels");
    return Levels(levels_).first(count);
  }

 private:
  static void skip(int size, std::span<const std::uint8_t>& bytes) {
    if (size < 0 || size > std::ssize(bytes)) refuse("its levels are longer than it is");
    bytes = bytes.subspan(size);
  }

  int16_t highest_;
  parquet::LevelDecoder decoder_;
  std::array<int16_t, kBatch> levels_{};
};

/// The three parts of a data page.
struct OpenPage {
  explicit OpenPage(const parquet::ColumnDescriptor& column)
      : repetitions(column.max_repetition_level()), definitions(column.max_definition_level()) {}

  /// False for another kind of page.
  bool open(const parquet::Page& page) {
    if (page.type() != parquet::PageType::DATA_PAGE && page.type() != parquet::PageType::DATA_PAGE_V2) return false;
    left = static_cast<const parquet::DataPage&>(page).num_values();
    encoding = static_cast<const parquet::DataPage&>(page).encoding();
    values = {page.data(), static_cast<std::size_t>(page.size())};
    if (page.type() == parquet::PageType::DATA_PAGE) {
      const auto& first = static_cast<const parquet::DataPageV1&>(page);
      repetitions.begin(first.repetition_level_encoding(), left, values);
      definitions.begin(first.definition_level_encoding(), left, values);
    } else {
      const auto& second = static_cast<const parquet::DataPageV2&>(page);
      repetitions.begin_sized(second.repetition_levels_byte_length(), left, values);
      definitions.begin_sized(second.definition_levels_byte_length(), left, values);
    }
    return true;
  }

  /// How many levels to read next, or 0 at the end.
  int next_batch() {
    check_cancelled();
    const int count = std::clamp(left, 0, kBatch);
    left -= count;
    return count;
  }

  LevelStream repetitions;
  LevelStream definitions;
  std::span<const std::uint8_t> values;
  parquet::Encoding::type encoding = parquet::Encoding::PLAIN;
  int left = 0;
};

int count_from(Levels levels, int16_t least) {
  // As narrow as the levels, for the widest vectors.
  int16_t count = 0;
  for (const int16_t level : levels) count += level >= least ? 1 : 0;
  return count;
}

std::shared_ptr<arrow::Buffer> finish_validity(arrow::TypedBufferBuilder<bool>& validity) {
  return validity.false_count() == 0 ? nullptr : check(validity.Finish());
}

Data over(const arrow::ArrayData& parent, const arrow::Field& field, Data child) {
  Data data = parent.Copy();
  const auto item = field.WithType(child->type);
  data->type = parent.buffers.size() == 2 ? arrow::large_list(item) : arrow::struct_({item});
  data->child_data = {std::move(child)};
  return data;
}

}  // namespace

class PlainLeaf::NodeBuilder {
 public:
  NodeBuilder(Node node, int64_t rows) : node_(std::move(node)), is_list_(is_list(*node_.field->type())) {
    if (is_list_ && node_.repetition == 0) check(offsets_.Reserve(rows + kBatch));
  }

  void add(Levels repetitions, Levels definitions) {
    const int16_t repetition = node_.repetition;
    const int16_t exists = node_.exists;
    const int16_t present = node_.present;
    const auto begins = [&](std::size_t k) { return (repetitions[k] <= repetition) & (definitions[k] >= exists); };
    int16_t count = 0;
    int16_t missing = 0;
    for (std::size_t k = 0; k < definitions.size(); ++k) {
      count += begins(k);
      missing += begins(k) & (definitions[k] < present);
    }
    length_ += count;
    if (node_.field->nullable()) {
      check(missing == 0 ? validity_.Append(count, true) : validity_.Reserve(count));
      for (std::size_t k = 0; missing != 0 && k < definitions.size(); ++k) {
        if (begins(k)) validity_.UnsafeAppend(definitions[k] >= present);
      }
    }
    if (!is_list_) return;
    // Without a branch: each offset is overwritten until its list begins.
    check(offsets_.Reserve(count + 1));
    int64_t* next = offsets_.mutable_data() + offsets_.length();
    int64_t items = items_;
    for (std::size_t k = 0; k < definitions.size(); ++k) {
      *next = items;
      next += begins(k);
      items += (repetitions[k] <= repetition + 1) & (definitions[k] > present);
    }
    items_ = items;
    offsets_.UnsafeAdvance(count);
  }

  int64_t length() const { return length_; }
  /// How many items the node below has.
  int64_t items() const { return is_list_ ? items_ : length_; }

  /// Without its type and child.
  Data finish() {
    const int64_t missing = validity_.false_count();
    Data data = arrow::ArrayData::Make(arrow::int8(), length_, {finish_validity(validity_)}, missing);
    if (!is_list_) return data;
    check(offsets_.Append(items_));
    if (offsets_.data()[0] != 0) refuse("it begins inside a list");
    data->buffers.push_back(check(offsets_.Finish(/*shrink_to_fit=*/false)));
    return data;
  }

 private:
  Node node_;
  bool is_list_;
  int64_t length_ = 0;
  int64_t items_ = 0;
  arrow::TypedBufferBuilder<bool> validity_;
  arrow::TypedBufferBuilder<int64_t> offsets_;
};

std::optional<PlainLeaf> PlainLeaf::find(parquet::ParquetFileReader& file, const arrow::Schema& schema, int leaf,
                                         const LeafPath& path) {
  PlainLeaf plain(file, leaf);
  Node node;
  for (const int child : path) {
    const arrow::DataType* parent = node.field ? node.field->type().get() : nullptr;
    if (parent != nullptr && is_list(*parent)) {
      ++node.repetition;
      node.exists = ++node.present;
    } else if (parent != nullptr && parent->id() != arrow::Type::STRUCT) {
      return std::nullopt;
    }
    node.field = parent == nullptr ? schema.field(child) : parent->field(child);
    if (node.field->nullable()) ++node.present;
    plain.nodes_.push_back(node);
  }
  if (leaf >= file.metadata()->num_columns()) return std::nullopt;
  const parquet::ColumnDescriptor& column = *file.metadata()->schema()->Column(leaf);
  const bool agrees = column.max_repetition_level() == node.repetition && column.max_definition_level() == node.present;
  return agrees && is_stored_as_it_is(plain.type().id(), column.physical_type()) ? std::optional(plain) : std::nullopt;
}

Data PlainLeaf::read_skeleton(std::span<const int> groups) const {
  int64_t rows = 0;
  for (const int group : groups) rows += file_->metadata()->RowGroup(group)->num_rows();
  std::vector<NodeBuilder> builders;
  builders.reserve(nodes_.size());
  for (const Node& node : std::span(nodes_).first(nodes_.size() - 1)) builders.emplace_back(node, rows);
  OpenPage page(*file_->metadata()->schema()->Column(leaf_));
  // Under structs that cannot be missing, the footer has said it all.
  const bool has_levels = !builders.empty() && (nodes_.back().repetition > 0 || nodes_.end()[-2].present > 0);
  for (const int group : has_levels ? groups : std::span<const int>()) {
    const auto pages = file_->RowGroup(group)->GetColumnPageReader(leaf_);
    while (const auto next = pages->NextPage()) {
      if (!page.open(*next)) continue;
      while (const int count = page.next_batch()) {
        const Levels repetitions = page.repetitions.next(count);
        const Levels definitions = page.definitions.next(count);
        for (NodeBuilder& builder : builders) builder.add(repetitions, definitions);
      }
    }
  }
  if (has_levels && builders[0].length() != rows) refuse("it and the footer disagree on the number of rows");
  Data data = arrow::ArrayData::Make(arrow::null(), has_levels ? builders.back().items() : rows, {nullptr});
  for (std::size_t k = builders.size(); k-- > 0;) {
    const Data parent = builders[k].finish();
    if (!has_levels) parent->length = rows;
    data = over(*parent, *nodes_[k + 1].field, data);
  }
  return data;
}

template <class Physical>
std::shared_ptr<arrow::Buffer> PlainLeaf::read_as(std::span<const int> groups, int64_t count,
                                                  std::uint8_t* items) const {
  using Encoding = parquet::Encoding;
  const Node& node = nodes_.back();
  const parquet::ColumnDescriptor* column = file_->metadata()->schema()->Column(leaf_);
  auto* out = reinterpret_cast<typename Physical::c_type*>(items);
  arrow::TypedBufferBuilder<bool> validity;
  if (node.field->nullable()) check(validity.Reserve(count));

  const auto read_batch = [&](Levels definitions, parquet::TypedDecoder<Physical>& decoder) {
    const int slots = count_from(definitions, node.exists);
    const int present = count_from(definitions, node.present);
    if ((count -= slots) < 0) refuse("it has more items than its lists");
    // At the end of their place, so that spreading them overwrites none that is still needed.
    const auto* value = out + (slots - present);
    if (present > 0 && decoder.Decode(out + (slots - present), present) != present) refuse("it has too few values");
    if (present == slots) {
      if (node.field->nullable()) validity.UnsafeAppend(slots, true);
      out += slots;
      return;
    }
    for (const int16_t level : definitions) {
      if (level < node.exists) continue;
      *out++ = level >= node.present ? *value++ : 0;
      if (node.field->nullable()) validity.UnsafeAppend(level >= node.present);
    }
  };

  OpenPage page(*column);
  for (const int group : groups) {
    const auto pages = file_->RowGroup(group)->GetColumnPageReader(leaf_);
    std::unique_ptr<parquet::DictDecoder<Physical>> dictionary;
    while (const auto next = pages->NextPage()) {
      if (next->type() == parquet::PageType::DICTIONARY_PAGE) {
        const auto entries = parquet::MakeTypedDecoder<Physical>(Encoding::PLAIN, column);
        entries->SetData(static_cast<const parquet::DictionaryPage&>(*next).num_values(), next->data(), next->size());
        dictionary = parquet::MakeDictDecoder<Physical>(column);
        dictionary->SetDict(entries.get());
      }
      if (!page.open(*next)) continue;
      const bool has_indexes = page.encoding == Encoding::RLE_DICTIONARY || page.encoding == Encoding::PLAIN_DICTIONARY;
      const auto own = has_indexes ? nullptr : parquet::MakeTypedDecoder<Physical>(page.encoding, column);
      parquet::TypedDecoder<Physical>* decoder = has_indexes ? dictionary.get() : own.get();
      if (decoder == nullptr) refuse("it has no dictionary, or an encoding that does not fit its type");
      decoder->SetData(page.left, page.values.data(), static_cast<int>(page.values.size()));
      while (const int size = page.next_batch()) read_batch(page.definitions.next(size), *decoder);
    }
  }
  if (count != 0) refuse("it has fewer items than its lists");
  return finish_validity(validity);
}

std::shared_ptr<arrow::Buffer> PlainLeaf::read_items(std::span<const int> groups, int64_t count,
                                                     std::uint8_t* items) const {
  if (type().id() == arrow::Type::FLOAT) return read_as<parquet::FloatType>(groups, count, items);
  if (type().id() == arrow::Type::DOUBLE) return read_as<parquet::DoubleType>(groups, count, items);
  return type().byte_width() == 4 ? read_as<parquet::Int32Type>(groups, count, items)
                                  : read_as<parquet::Int64Type>(groups, count, items);
}

Data PlainLeaf::assemble(const arrow::ArrayData& skeleton, std::shared_ptr<arrow::Buffer> validity,
                         std::shared_ptr<arrow::Buffer> items) const {
  std::vector<const arrow::ArrayData*> levels{&skeleton};
  while (!levels.back()->child_data.empty()) levels.push_back(levels.back()->child_data[0].get());
  Data data = arrow::ArrayData::Make(nodes_.back().field->type(), levels.back()->length,
                                     {std::move(validity), std::move(items)});
  for (std::size_t k = levels.size() - 1; k-- > 0;) data = over(*levels[k], *nodes_[k + 1].field, data);
  return data;
}

int64_t PlainLeaf::count_items(const arrow::ArrayData& skeleton) {
  return skeleton.child_data.empty() ? skeleton.length : count_items(*skeleton.child_data[0]);
}

}  // namespace serrate::files
