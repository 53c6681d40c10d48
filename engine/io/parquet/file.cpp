#include "io/parquet/file.hpp"

#include <arrow/type.h>
#include <arrow/util/base64.h>
#include <arrow/util/key_value_metadata.h>

#include "io/arrow/library/reopening.hpp"
#include "io/ipc/metadata.hpp"

namespace serrate::files {
namespace {

constexpr const char* stored_schema_key = "ARROW:schema";

parquet::ReaderProperties file_properties() {
  parquet::ReaderProperties properties;
  properties.set_page_checksum_verification(true);
  // Pages pass through the cache, instead of each column's chunk being held whole.
  properties.enable_buffered_stream();
  properties.set_buffer_size(256 << 10);
  return properties;
}

}  // namespace

ParquetFile::ParquetFile(const InputFile& file)
    : input(file.require_format("PAR1", "a Parquet file")), leaves(*open()) {}

GroupRange ParquetFile::all_groups() const {
  std::vector<std::int64_t> sizes(footer->num_row_groups());
  for (int group = 0; group < std::ssize(sizes); ++group) sizes[group] = footer->RowGroup(group)->num_rows();
  GroupRange groups(std::move(sizes));
  if (groups.rows != footer->num_rows()) throw std::runtime_error("its footer's row counts disagree");
  return groups;
}

void ParquetFile::build_reader() {
  parquet::ArrowReaderProperties properties(/*use_threads=*/false);
  // Buffering ahead hides a network's latency, and keeps state that tasks cannot share.
  properties.set_pre_buffer(false);
  properties.set_list_type(arrow::Type::LARGE_LIST);
  properties.set_binary_type(arrow::Type::LARGE_BINARY);
  parquet::arrow::FileReaderBuilder builder;
  check(builder.Open(std::make_shared<Reopening>(input), file_properties(), footer));
  reader = check(builder.properties(properties)->Build());
}

void ParquetFile::use_stored_schema(arrow::KeyValueMetadata& notes) {
  const auto build_with = [&](const std::string& stored) {
    check(notes.Set(stored_schema_key, arrow::util::base64_encode(stored)));
    build_reader();
  };
  std::string stored = check(arrow::util::base64_decode(check(notes.Get(stored_schema_key))));
  lacking = disguise_wide_integers(stored, Envelope::message);
  build_with(stored);
  check(reader->GetSchema(&schema));
  // Arrow can read neither a fixed-size list that is missing, nor one leaf of an extension type. cut_leaf() restores
  // the lists' size.
  if (make_types_plain(stored)) build_with(stored);
}

std::shared_ptr<arrow::Schema> ParquetFile::open() {
  footer = parquet::ParquetFileReader::Open(std::make_shared<Reopening>(input), file_properties())->metadata();
  const auto notes = std::const_pointer_cast<arrow::KeyValueMetadata>(footer->key_value_metadata());
  if (notes && notes->Contains(stored_schema_key)) {
    try {
      use_stored_schema(*notes);
      return schema;
    } catch (const Error&) {
      throw;
    } catch (const std::runtime_error&) {
      // One type that Arrow does not know spoils the whole stored schema. Parquet's own types remain.
      check(notes->Delete(stored_schema_key));
    }
  }
  build_reader();
  check(reader->GetSchema(&schema));
  return schema;
}

}  // namespace serrate::files
