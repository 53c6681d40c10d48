#include <arrow/array.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/writer.h>

#include <deque>

#include "io/arrow/library/formats.hpp"
#include "io/arrow/library/leaves.hpp"
#include "io/arrow/library/table_writer.hpp"

namespace serrate::files {
namespace {

using Data = std::shared_ptr<arrow::ArrayData>;

/// A file has one dictionary for each column. It grows with every batch that has other values, and is written last.
class Dictionaries {
 public:
  /// The columns, with indexes into the file's dictionaries. With `is_last` they get those dictionaries too.
  arrow::ArrayDataVector unify(arrow::ArrayDataVector columns, bool is_last) {
    std::size_t next = 0;
    for (Data& column : columns) column = unify(column, is_last, next);
    return columns;
  }

 private:
  struct Entry {
    std::shared_ptr<arrow::Array> first;
    std::unique_ptr<arrow::DictionaryUnifier> unifier = nullptr;
  };

  Data unify(const Data& given, bool is_last, std::size_t& next) {
    Data data = given->Copy();
    for (Data& child : data->child_data) child = unify(child, is_last, next);
    if (!data->dictionary) return data;
    const auto values = arrow::MakeArray(data->dictionary);
    if (next == entries_.size()) entries_.push_back({values});
    auto& [first, unifier] = entries_[next++];
    if (is_last && unifier) {
      const auto& type = static_cast<const arrow::DictionaryType&>(*storage_of(data->type));
      std::shared_ptr<arrow::Array> all;
      check(unifier->GetResultWithIndexType(type.index_type(), &all));
      data->dictionary = all->data();
    }
    if (is_last || values->Equals(first, arrow::EqualOptions().nans_equal(true).signed_zeros_equal(false))) return data;
    if (!unifier) {
      unifier = check(arrow::DictionaryUnifier::Make(first->type()));
      check(unifier->Unify(*first));
    }
    std::shared_ptr<arrow::Buffer> moves;
    check(unifier->Unify(*values, &moves));
    // With no values every index is null.
    if (values->length() == 0) return data;
    data->type = storage_of(data->type);
    data = check(arrow::DictionaryArray(data).Transpose(data->type, values, moves->data_as<std::int32_t>()))->data();
    data->type = given->type;
    return data;
  }

  std::deque<Entry> entries_;
};

class IpcFormat {
 public:
  IpcFormat(const arrow::RecordBatch& first, const std::shared_ptr<FileStream>& stream, const WriteOptions& given)
      : limit_(group_limit(given)),
        fields_(*first.schema()),
        blank_(fields_.num_fields() > 0 ? first.Slice(0, 0) : nullptr) {
    options_.allow_64bit = true;
    options_.use_threads = false;
    if (const auto type = compression_of(given, {"uncompressed", "zstd", "lz4"});
        type != arrow::Compression::UNCOMPRESSED) {
      const int level = given.compression_level.value_or(arrow::util::kUseDefaultCompressionLevel);
      options_.codec = check(arrow::util::Codec::Create(type, level));
    }
    file_ = check(arrow::ipc::internal::MakePayloadFileWriter(stream.get(), first.schema(), options_));
    check(file_->Start());
    arrow::ipc::IpcPayload payload;
    check(arrow::ipc::GetSchemaPayload(*first.schema(), options_, fields_, &payload));
    check(file_->WritePayload(payload));
  }

  void write(const arrow::RecordBatch& given) {
    const auto batch = unified(given, false);
    for (std::int64_t row = 0; row < batch->num_rows();) {
      const std::int64_t count = fitting_rows(*batch, row, limit_).count;
      arrow::ipc::IpcPayload payload;
      check(arrow::ipc::GetRecordBatchPayload(*batch->Slice(row, count), options_, &payload));
      check(file_->WritePayload(payload));
      row += count;
    }
  }

  void close() {
    arrow::ipc::DictionaryVector all;
    if (blank_) all = check(arrow::ipc::CollectDictionaries(*unified(*blank_, true), fields_));
    for (const auto& [id, values] : all) {
      arrow::ipc::IpcPayload payload;
      check(arrow::ipc::GetDictionaryPayload(id, values, options_, &payload));
      check(file_->WritePayload(payload));
    }
    check(file_->Close());
  }

 private:
  std::shared_ptr<arrow::RecordBatch> unified(const arrow::RecordBatch& batch, bool is_last) {
    return arrow::RecordBatch::Make(batch.schema(), batch.num_rows(),
                                    dictionaries_.unify(batch.column_data(), is_last));
  }

  Rows limit_;
  arrow::ipc::IpcWriteOptions options_ = arrow::ipc::IpcWriteOptions::Defaults();
  arrow::ipc::DictionaryFieldMapper fields_;
  /// No rows, with the first batch's dictionaries. Null if it has none, since a slice holds on to the whole batch.
  std::shared_ptr<arrow::RecordBatch> blank_;
  Dictionaries dictionaries_;
  std::unique_ptr<arrow::ipc::internal::IpcPayloadWriter> file_;
};

}  // namespace

std::unique_ptr<TableWriter> create_arrow_ipc(const std::filesystem::path& path, const WriteOptions& options) {
  return trying_to("write", path.string(), [&] { return std::make_unique<Writer<IpcFormat>>(path, options); });
}

}  // namespace serrate::files
