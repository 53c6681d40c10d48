#include "cli/inputs.hpp"

#include <chrono>

#include "base/text.hpp"
#include "io/dataset/join_rows.hpp"
#include "io/disk/any_file.hpp"

namespace serrate::cli {
namespace {

class LoggedSource final : public ColumnSource {
 public:
  LoggedSource(std::shared_ptr<const ColumnSource> source, std::string input, std::shared_ptr<ReadLog> log)
      : source_(std::move(source)), input_(std::move(input)), log_(std::move(log)) {}

  std::string name() const override { return source_->name(); }
  std::int64_t rows() const override { return source_->rows(); }
  void schema(ArrowSchema* schema) const override { source_->schema(schema); }
  std::int64_t cost(std::int64_t leaf) const override { return source_->cost(leaf); }
  bool has_empty_missing_lists() const override { return source_->has_empty_missing_lists(); }
  void read_ahead(std::span<const std::int64_t> leaves) const override { source_->read_ahead(leaves); }
  void use_threads(int count) const override { source_->use_threads(count); }
  std::vector<std::int64_t> groups() const override { return source_->groups(); }

  std::shared_ptr<ColumnSource> part(std::int64_t first, std::int64_t last) const override {
    return std::make_shared<LoggedSource>(source_->part(first, last), input_, log_);
  }

  void read(std::int64_t leaf, ArrowSchema* schema, ArrowArray* array) const override {
    const std::int64_t bytes = cost(leaf);
    const auto start = std::chrono::steady_clock::now();
    source_->read(leaf, schema, array);
    std::string column = input_;
    for (const ArrowSchema* node = schema; node->n_children > 0; node = node->children[0]) {
      if (std::string_view(node->format) == "+s") column += "." + printable(node->children[0]->name);
    }
    log_->add(column, bytes, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }

 private:
  std::shared_ptr<const ColumnSource> source_;
  std::string input_;
  std::shared_ptr<ReadLog> log_;
};

}  // namespace

void ReadLog::add(const std::string& column, std::int64_t size, double time) {
  const std::scoped_lock lock(mutex);
  if (seen.insert(column).second) columns.push_back(column);
  bytes += size;
  seconds += time;
}

FileOpener opener_for(const std::string& name, const std::shared_ptr<ReadLog>& log) {
  return [name, log, backend = Backend()](const std::string& path) -> OpenedFile {
    std::int64_t json_bytes = 0;
    OpenedFile file = open_any_file(path, backend, &json_bytes);
    if (const auto* source = std::get_if<0>(&file)) return std::make_shared<const LoggedSource>(*source, name, log);
    log->add("all of " + name, json_bytes, 0);
    return file;
  };
}

Array open_whole(const std::string& path, const FileOpener& open) {
  std::vector<Array> arrays;
  bool are_json = true;
  for (const std::string& file : list_files(path)) {
    const OpenedFile opened = open(file);
    are_json &= opened.index() != 0;
    arrays.push_back(opened.index() == 0 ? from_columns(std::get<0>(opened)) : std::get<Array>(opened));
  }
  if (arrays.size() == 1) return arrays[0];
  for (Array& array : arrays) {
    if (array.is_scalar()) array = array[NewAxis()];
  }
  return join_rows(arrays, are_json);
}

}  // namespace serrate::cli
