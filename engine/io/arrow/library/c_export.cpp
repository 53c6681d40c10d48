#include "io/arrow/library/c_export.hpp"

#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <mutex>
#include <set>

#include "io/arrow/library/failures.hpp"

namespace serrate::files {
namespace {

/// The name with a visible sign for each NUL. Arrow's struct cannot own it, so it lasts as long as the process.
const char* spelled_out(const std::string& name) {
  static std::mutex mutex;
  static auto& names = *new std::set<std::string>;
  std::string visible;
  for (const char byte : name) visible += byte == '\0' ? "\u2400" : std::string(1, byte);
  const std::scoped_lock lock(mutex);
  return names.insert(visible).first->c_str();
}

/// A C string ends at the first NUL, which would make two fields one.
void keep_whole_names(const arrow::FieldVector& fields, const ArrowSchema& parent) {
  for (std::size_t k = 0; k < fields.size(); ++k) {
    ArrowSchema& node = *parent.children[k];
    if (fields[k]->name().find('\0') != std::string::npos) node.name = spelled_out(fields[k]->name());
    const auto type = storage_of(fields[k]->type());
    if (node.dictionary == nullptr) {
      keep_whole_names(type->fields(), node);
    } else {
      const auto values = storage_of(static_cast<const arrow::DictionaryType&>(*type).value_type());
      keep_whole_names(values->fields(), *node.dictionary);
    }
  }
}

}  // namespace

void export_schema(const arrow::Schema& schema, const std::vector<LackingType>& lacking, ArrowSchema* out) {
  check(arrow::ExportSchema(schema, out));
  keep_whole_names(schema.fields(), *out);
  for (const auto& [path, name] : lacking) {
    ArrowSchema* node = out;
    for (const int child : path) {
      if (child < node->n_children) node = node->children[child];
    }
    if (node->dictionary != nullptr) node = node->dictionary;
    if (std::string_view(node->format) == "w:16") node->format = name;
  }
}

void export_batch(const arrow::RecordBatch& batch, ArrowSchema* schema, ArrowArray* array) {
  check(arrow::ExportRecordBatch(batch, array, schema));
  keep_whole_names(batch.schema()->fields(), *schema);
}

}  // namespace serrate::files
