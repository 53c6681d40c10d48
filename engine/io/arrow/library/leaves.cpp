#include "io/arrow/library/leaves.hpp"

#include <arrow/array.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/compute/api_vector.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <span>

#include <arrow/compute/cast.h>
#include "io/arrow/library/failures.hpp"
#include "io/arrow/library/join.hpp"

namespace serrate::files {
namespace {

using Data = std::shared_ptr<arrow::ArrayData>;

void collect_paths(const arrow::FieldVector& fields, LeafPath& path, std::vector<LeafPath>& paths) {
  for (int child = 0; child < std::ssize(fields); ++child) {
    path.push_back(child);
    const auto type = storage_of(fields[child]->type());
    if (type->num_fields() == 0) paths.push_back(path);
    collect_paths(type->fields(), path, paths);
    path.pop_back();
  }
}

void widen_offsets(arrow::ArrayData& data) {
  const std::int64_t count = data.offset + data.length + 1;
  std::shared_ptr<arrow::Buffer> wide = check(arrow::AllocateBuffer(count * 8));
  if (data.length == 0) {
    // An empty array need not have offsets at all.
    std::fill_n(wide->mutable_data_as<std::int64_t>(), count, 0);
  } else {
    std::copy_n(data.buffers[1]->data_as<std::int32_t>(), count, wide->mutable_data_as<std::int64_t>());
  }
  data.buffers[1] = std::move(wide);
}

/// Joining chunks joins their dictionaries, which together may be too many for the indexes, and have no one order.
void widen_indexes(arrow::ArrayData& data) {
  const auto type = std::static_pointer_cast<arrow::DictionaryType>(data.type);
  auto index = type->index_type();
  if (index->byte_width() < 4) {
    const auto narrow = arrow::ArrayData::Make(index, data.length, data.buffers, data.null_count, data.offset);
    const Data wide = check(arrow::compute::Cast(narrow, index = arrow::int32())).array();
    data.buffers = wide->buffers;
    data.offset = wide->offset;
  }
  data.type = arrow::dictionary(index, type->value_type());
}

/// Turns lists that have `size` items each, or none where they or their parents are missing, into fixed-size ones.
void make_fixed(arrow::ArrayData& data, std::int32_t size) {
  const auto* offsets = data.GetValues<std::int64_t>(1);
  const auto item = data.type->field(0);
  bool has_gaps = false;
  for (std::int64_t row = 0; row < data.length; ++row) {
    const std::int64_t count = offsets[row + 1] - offsets[row];
    if (count != size && count != 0) {
      throw std::runtime_error("a list has " + std::to_string(count) + " items where its type says " +
                               std::to_string(size));
    }
    has_gaps |= count != size;
  }
  if (data.offset != 0 || offsets[0] != 0) throw std::logic_error("Parquet's reader gave a slice");
  if (has_gaps) {
    arrow::Int64Builder positions;
    check(positions.Reserve(data.length * size));
    for (std::int64_t row = 0; row < data.length; ++row) {
      for (std::int64_t at = offsets[row]; at < offsets[row + 1]; ++at) positions.UnsafeAppend(at);
      if (offsets[row] == offsets[row + 1]) check(positions.AppendNulls(size));
    }
    const auto items = arrow::MakeArray(data.child_data[0]);
    data.child_data[0] = check(arrow::compute::Take(*items, *check(positions.Finish())))->data();
  }
  data.buffers.pop_back();
  data.type = arrow::fixed_size_list(item, size);
}

/// Keeps only what lies on `path`, with 64-bit offsets so that chunks can be joined beyond 2^31 items. `wanted` is the
/// type of the whole, as the schema has it.
Data prune(const Data& whole, const arrow::DataType& wanted, std::span<const int> path) {
  Data data = whole->Copy();
  data->type = storage_of(data->type);
  const auto keep_child = [&] {
    // Parquet's reader has already dropped the other children.
    const int child = data->child_data.size() == 1 ? 0 : path.front();
    const auto type = storage_of(wanted.fields().at(path.front())->type());
    data->child_data = {prune(data->child_data.at(child), *type, path.subspan(1))};
    return data->type->field(child)->WithType(data->child_data[0]->type);
  };
  switch (data->type->id()) {
    case arrow::Type::STRUCT:
      if (!path.empty()) data->type = arrow::struct_({keep_child()});
      break;
    case arrow::Type::LIST:
    case arrow::Type::MAP:
      widen_offsets(*data);
      [[fallthrough]];
    case arrow::Type::LARGE_LIST:
      data->type = arrow::large_list(keep_child());
      if (wanted.id() == arrow::Type::FIXED_SIZE_LIST) {
        make_fixed(*data, static_cast<const arrow::FixedSizeListType&>(wanted).list_size());
      }
      break;
    case arrow::Type::FIXED_SIZE_LIST: {
      const std::int32_t size = static_cast<const arrow::FixedSizeListType&>(*data->type).list_size();
      data->type = arrow::fixed_size_list(keep_child(), size);
      break;
    }
    case arrow::Type::LIST_VIEW:
      data->type = arrow::list_view(keep_child());
      break;
    case arrow::Type::LARGE_LIST_VIEW:
      data->type = arrow::large_list_view(keep_child());
      break;
    case arrow::Type::DICTIONARY:
      widen_indexes(*data);
      break;
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      widen_offsets(*data);
      data->type = data->type->id() == arrow::Type::STRING ? arrow::large_utf8() : arrow::large_binary();
      break;
    default:
      break;
  }
  return data;
}

}  // namespace

std::shared_ptr<arrow::DataType> storage_of(const std::shared_ptr<arrow::DataType>& type) {
  if (type->id() != arrow::Type::EXTENSION) return type;
  return static_cast<const arrow::ExtensionType&>(*type).storage_type();
}

Leaves::Leaves(const arrow::Schema& schema) {
  LeafPath path;
  collect_paths(schema.fields(), path, paths_);
}

const LeafPath& Leaves::path(std::int64_t leaf) const {
  if (leaf < 0 || leaf >= size()) {
    throw Error(ErrorKind::index, "no leaf " + std::to_string(leaf) + " among " + std::to_string(size()));
  }
  return paths_[leaf];
}

Data cut_leaf(const arrow::Field& column, const arrow::Array& chunk, const LeafPath& path) {
  // In a damaged file, buffers can be shorter than their lengths say.
  check(chunk.Validate());
  return prune(chunk.data(), *storage_of(column.type()), std::span(path).subspan(1));
}

std::shared_ptr<arrow::RecordBatch> join_leaf(const arrow::Field& column, arrow::ArrayDataVector pieces,
                                              const LeafPath& path) {
  if (pieces.empty()) {
    pieces.push_back(cut_leaf(column, *check(arrow::MakeArrayOfNull(storage_of(column.type()), 0)), path));
  }
  const Data joined = pieces.size() == 1 ? pieces[0] : join(pieces);
  return arrow::RecordBatch::Make(arrow::schema({column.WithType(joined->type)}), joined->length,
                                  arrow::ArrayDataVector{joined});
}

GroupRange::GroupRange(std::vector<std::int64_t> rows_by_group, int start)
    : first(start), last(start + static_cast<int>(rows_by_group.size())), sizes(std::move(rows_by_group)) {
  for (const std::int64_t size : sizes) {
    if (size < 0 || __builtin_add_overflow(rows, size, &rows)) throw std::runtime_error("its row counts are damaged");
  }
}

GroupRange GroupRange::part(std::int64_t from, std::int64_t to) const {
  if (from < 0 || to < from || to > std::ssize(sizes)) {
    throw Error(ErrorKind::index, "no row groups " + std::to_string(from) + " to " + std::to_string(to) + " among " +
                                      std::to_string(sizes.size()));
  }
  return GroupRange({sizes.begin() + from, sizes.begin() + to}, first + static_cast<int>(from));
}

}  // namespace serrate::files
