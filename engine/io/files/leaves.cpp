#include "leaves.hpp"

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/c/bridge.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/util/thread_pool.h>

#include <algorithm>
#include <exception>
#include <span>

#include "failures.hpp"

namespace serrate::files {
namespace {

using Data = std::shared_ptr<arrow::ArrayData>;

/// Arrow registers a few extension types itself. The C Data interface shows them as their storage.
std::shared_ptr<arrow::DataType> storage_of(const std::shared_ptr<arrow::DataType>& type) {
  if (type->id() != arrow::Type::EXTENSION) return type;
  return static_cast<const arrow::ExtensionType&>(*type).storage_type();
}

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

/// Keeps only what lies on `path`, with 64-bit offsets so that chunks can be joined beyond 2^31 items.
Data prune(const Data& whole, std::span<const int> path) {
  Data data = whole->Copy();
  data->type = storage_of(data->type);
  const auto keep_child = [&] {
    // Parquet's reader has already dropped the other children.
    const int child = data->child_data.size() == 1 ? 0 : path.front();
    data->child_data = {prune(data->child_data.at(child), path.subspan(1))};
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

std::shared_ptr<arrow::RecordBatch> join_leaf(const arrow::Field& column, const arrow::ArrayVector& chunks,
                                              const LeafPath& path) {
  const auto cut = [&](const arrow::Array& chunk) {
    return arrow::MakeArray(prune(chunk.data(), std::span(path).subspan(1)));
  };
  arrow::ArrayVector pieces(chunks.size());
  for_each_in_parallel(static_cast<int>(chunks.size()), [&](int chunk) {
    // Joining follows offsets, which in a damaged file can point anywhere.
    check(chunks[chunk]->Validate());
    pieces[chunk] = cut(*chunks[chunk]);
    if (chunks.size() > 1 && pieces[chunk]->type()->num_fields() > 0) check(pieces[chunk]->ValidateFull());
  });
  if (pieces.empty()) pieces.push_back(cut(*check(arrow::MakeEmptyArray(storage_of(column.type())))));
  const auto joined = pieces.size() == 1 ? pieces[0] : check(arrow::Concatenate(pieces));
  return arrow::RecordBatch::Make(arrow::schema({column.WithType(joined->type())}), joined->length(), {joined});
}

void for_each_in_parallel(int count, const std::function<void(int)>& work) {
  if (count == 1) return work(0);
  std::vector<std::exception_ptr> failures(count);
  std::vector<arrow::Future<>> tasks;
  tasks.reserve(count);
  for (int index = 0; index < count; ++index) {
    const auto task = [&, index] {
      try {
        work(index);
      } catch (...) {
        failures[index] = std::current_exception();
      }
    };
    auto submitted = arrow::internal::GetCpuThreadPool()->Submit(task);
    if (submitted.ok()) {
      tasks.push_back(*std::move(submitted));
    } else {
      task();
    }
  }
  for (const auto& task : tasks) task.Wait();
  for (const auto& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

std::shared_ptr<arrow::RecordBatch> import_batch(ArrowSchema* schema, ArrowArray* array) {
  auto batch = arrow::ImportRecordBatch(array, schema);
  if (schema->release != nullptr) schema->release(schema);
  if (array->release != nullptr) array->release(array);
  return check(std::move(batch));
}

}  // namespace serrate::files
