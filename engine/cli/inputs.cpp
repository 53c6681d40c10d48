#include "cli/inputs.hpp"

#include <chrono>

#include "base/text.hpp"
#include "io/dataset/forwarding_source.hpp"
#include "io/disk/any_file.hpp"

namespace serrate::cli {
namespace {

class LoggedSource final : public ForwardingSource {
 public:
  LoggedSource(std::shared_ptr<const ColumnSource> source, std::string input, std::shared_ptr<ReadLog> log)
      : ForwardingSource(std::move(source)), input_(std::move(input)), log_(std::move(log)) {}

  std::shared_ptr<ColumnSource> part(std::int64_t first, std::int64_t last) const override {
    return std::make_shared<LoggedSource>(source().part(first, last), input_, log_);
  }

  void read(std::int64_t leaf, ArrowSchema* schema, ArrowArray* array) const override {
    const std::int64_t bytes = cost(leaf);
    const auto start = std::chrono::steady_clock::now();
    source().read(leaf, schema, array);
    std::string column = input_;
    for (const ArrowSchema* node = schema; node->n_children > 0; node = node->children[0]) {
      if (std::string_view(node->format) == "+s") column += "." + printable(node->children[0]->name);
    }
    log_->add(column, bytes, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }

 private:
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

}  // namespace serrate::cli
