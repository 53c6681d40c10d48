// Divides files into parts, and reads those.
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <serrate/dataset.hpp>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "io/arrow/notes.hpp"
#include "io/arrow/window.hpp"
#include "io/dataset/join_rows.hpp"
#include "io/dataset/partitions.hpp"
#include "io/dataset/whole.hpp"
#include "layout/take.hpp"
#include "ops/call.hpp"

namespace serrate {
namespace {

using std::int64_t;

// Enough to keep all cores or a GPU busy, in a few hundred megabytes at most.
constexpr int64_t kPartRows = 1 << 18;
constexpr int64_t kPartFileBytes = 8 << 20;

struct Stamp {
  std::string version;
  int64_t bytes = 0;
};

// Blank for what is not a regular file, which is the opener's to read or to refuse.
Stamp stamp_of(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return {fmt::format("{} {}.{:09} {}.{:09}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                      status.st_ctim.tv_sec, status.st_ctim.tv_nsec),
          status.st_size};
}

// Of a source that is not on a disk.
int64_t stored_bytes(const ColumnSource& source) {
  ArrowData table;
  source.schema(&table.schema);
  int64_t bytes = 0;
  int64_t leaf = 0;
  for (std::vector<const ArrowSchema*> nodes{&table.schema}; !nodes.empty();) {
    const ArrowSchema* node = nodes.back();
    nodes.pop_back();
    nodes.insert(nodes.end(), node->children, node->children + node->n_children);
    if (node->n_children == 0 && node != &table.schema) bytes += source.cost(leaf++);
  }
  return bytes;
}

void describe(const ArrowSchema& node, std::string& text) {
  text += fmt::format("({} {} {}", node.format, node.name == nullptr ? "" : node.name, node.flags);
  for (const auto& [key, value] : metadata_of(node)) text.append(key).append(value);
  for (const ArrowSchema* child : std::span(node.children, node.n_children)) describe(*child, text);
  if (node.dictionary != nullptr) describe(*node.dictionary, text);
  text += ')';
}

// All that decides the type of a source's rows. Empty for an array.
std::string kind_of(const Piece& piece) {
  std::string text;
  if (piece.file.index() != 0) return text;
  ArrowData table;
  std::get<0>(piece.file)->schema(&table.schema);
  describe(table.schema, text);
  if (std::get<0>(piece.file)->rows() == 0) text += "empty";
  for (const auto& [key, value] : piece.partition) text += fmt::format("/{}={}", key, value.variant().index());
  return text;
}

[[noreturn]] void fail_changed(const std::string& path) {
  throw Error(ErrorKind::io, fmt::format("cannot read {}: the file changed after it was listed", quote(path)));
}

std::vector<DatasetFile> without_folders(const std::vector<std::string>& paths) {
  std::vector<DatasetFile> files;
  files.reserve(paths.size());
  for (const std::string& path : paths) files.push_back({path});
  return files;
}

}  // namespace

struct PartReader::Latest {
  struct Entry {
    std::string path;
    std::string version;
    std::mutex opening;
    std::optional<OpenedFile> file;
  };

  std::mutex mutex;
  std::shared_ptr<Entry> entry;
};

PartReader::PartReader(FileOpener open) : open_(std::move(open)), latest_(std::make_shared<Latest>()) {}

OpenedFile PartReader::open(const std::string& path, const std::string& version) const {
  std::shared_ptr<Latest::Entry> entry;
  // Released after the lock, because that can run a user's destructor.
  std::shared_ptr<Latest::Entry> previous;
  {
    const std::scoped_lock lock(latest_->mutex);
    previous = latest_->entry;
    if (!previous || previous->path != path || previous->version != version) {
      latest_->entry = std::make_shared<Latest::Entry>();
      latest_->entry->path = path;
      latest_->entry->version = version;
    }
    entry = latest_->entry;
  }
  previous.reset();
  const std::scoped_lock lock(entry->opening);
  if (entry->file) return *entry->file;
  // Before, since a change explains more than what it does to the opener, and after, since it may come in between.
  const std::string before = stamp_of(path).version;
  if (!before.empty() && before != version) fail_changed(path);
  const OpenedFile file = open_(path);
  if (stamp_of(path).version != version) fail_changed(path);
  return *(entry->file = file);
}

Array PartReader::read(const Part& part, const Backend& backend) const {
  OpenedFile file = open(part.path, part.version);
  if (auto* source = std::get_if<0>(&file)) {
    if (auto some = (*source)->part(part.first_group, part.last_group)) *source = std::move(some);
  }
  Array rows = wrap(rows_of({file, part.partition}, backend));
  if (rows.length() != part.rows) fail_changed(part.path);
  return rows;
}

Dataset::Dataset(const std::vector<std::string>& paths, FileOpener open, std::optional<int64_t> part_rows,
                 const Backend& backend)
    : Dataset(of(without_folders(paths), std::move(open), part_rows, backend)) {}

Dataset::Dataset(FileOpener open) : reader_(std::move(open)), blank_(Value()) {}

Dataset Dataset::of(const std::vector<DatasetFile>& files, FileOpener open, std::optional<int64_t> part_rows,
                    const Backend& backend) {
  if (files.empty()) throw Error(ErrorKind::value, "a dataset needs at least one file");
  if (part_rows.value_or(1) < 1) throw Error(ErrorKind::value, "a part needs at least one row");
  Dataset dataset(std::move(open));
  const std::vector<Value::Record> partitions = partitions_of(files);
  std::set<std::pair<std::string, bool>> types;
  std::string latest_kind;
  std::vector<Content> blanks, empty;
  bool are_json = true;
  for (std::size_t k = 0; k < files.size(); ++k) {
    const std::string& path = files[k].path;
    if (std::error_code unknown; files.size() > 1 && std::filesystem::is_fifo(path, unknown)) {
      throw Error(ErrorKind::io,
                  fmt::format("cannot stream {} with other files: a pipe is read only once", quote(path)));
    }
    const auto [version, bytes] = stamp_of(path);
    const OpenedFile file = dataset.reader_.open(path, version);
    if (const auto* array = std::get_if<Array>(&file); array != nullptr && array->is_scalar() && files.size() == 1) {
      throw Error(ErrorKind::type, fmt::format("{} holds one value, not rows to divide into parts", printable(path)));
    }
    const Piece piece{file, partitions[k]};
    const int64_t rows = file.index() == 0 ? std::get<0>(file)->rows() : rows_of(piece, backend).length().get();
    // Most files are like the one before, and making an array takes as long as reading a footer.
    if (const std::string kind = kind_of(piece); kind.empty() || std::exchange(latest_kind, kind) != kind) {
      const Content content = rows_of(piece, backend);
      if (types.emplace(type_of(content), rows == 0).second) {
        (rows == 0 ? empty : blanks).push_back(blank_content(content));
      }
    }
    are_json &= file.index() != 0;
    dataset.rows_ = (Length(dataset.rows_) + rows).get();

    const std::vector<int64_t> groups = file.index() == 0 ? std::get<0>(file)->groups() : std::vector{rows};
    const int64_t size = version.empty() && file.index() == 0 ? stored_bytes(*std::get<0>(file)) : bytes;
    const int64_t enough = part_rows.value_or(std::clamp<int64_t>(rows / (size / kPartFileBytes + 1), 1, kPartRows));
    Part part{.path = path, .version = version, .partition = partitions[k]};
    for (const int64_t group_rows : groups) {
      ++part.last_group;
      part.rows += group_rows;
      if (part.rows < enough && (part.rows == 0 || part.last_group < std::ssize(groups))) continue;
      dataset.parts_.push_back(part);
      part = {path, version, part.last_group, part.last_group, part.first_row + part.rows, 0, partitions[k]};
    }
  }
  dataset.blank_ = wrap(join_pieces(blanks, empty, are_json ? MixedSigns::natural : MixedSigns::real));
  return dataset;
}

Array blank_like(const Array& array) { return wrap(blank_content(Call("blank_like", array).array())); }

}  // namespace serrate
