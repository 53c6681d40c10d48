#include "io/dataset/whole.hpp"

#include <algorithm>

#include "io/arrow/import.hpp"
#include "io/dataset/join_rows.hpp"
#include "io/dataset/partitions.hpp"
#include "io/dataset/side_by_side.hpp"
#include "layout/stored/rows.hpp"
#include "layout/take.hpp"
#include "ops/call.hpp"

namespace serrate {
namespace {

std::vector<Content> open_pieces(std::vector<Piece> pieces, const Backend& backend) {
  std::vector<std::shared_ptr<const ColumnSource>*> sources;
  for (Piece& piece : pieces) {
    if (auto* source = std::get_if<0>(&piece.file)) sources.push_back(source);
  }
  if (sources.size() > 1) read_side_by_side(sources);
  std::vector<Content> contents;
  contents.reserve(pieces.size());
  for (const Piece& piece : pieces) contents.push_back(rows_of(piece, backend));
  return contents;
}

bool has_rows(const Content& content) { return content.length().get() > 0; }

// In the type of `blank`, which holds them all, or in their own if that is null.
Content join_as(const Content& blank, std::vector<Content> contents) {
  if (!blank) return join_pieces(contents);
  std::erase_if(contents, std::not_fn(has_rows));
  const auto has_its_type = [type = type_of(blank)](const Content& rows) { return type_of(rows) == type; };
  if (contents.empty() || !std::ranges::all_of(contents, has_its_type)) contents.insert(contents.begin(), blank);
  return join_pieces(contents);
}

}  // namespace

Content rows_of(const Piece& piece, const Backend& backend) {
  const auto* array = std::get_if<Array>(&piece.file);
  return with_partition(
      array != nullptr ? to_backend(*array, backend).state().content : import_columns(std::get<0>(piece.file), backend),
      piece.partition);
}

Array join_files(std::vector<Piece> pieces, const Backend& backend, const Content& like) {
  std::vector<Content> contents = open_pieces(pieces, backend);
  const auto is_array = [](const Piece& piece) { return piece.file.index() != 0; };
  const MixedSigns signs = std::ranges::all_of(pieces, is_array) ? MixedSigns::natural : MixedSigns::real;
  const auto empty = std::stable_partition(contents.begin(), contents.end(), has_rows);
  const Content whole =
      like ? join_as(like, contents) : join_pieces({contents.begin(), empty}, {empty, contents.end()}, signs);
  if (std::ranges::any_of(pieces, is_array)) return wrap(whole);

  std::vector<std::vector<std::int64_t>> sizes;
  for (Piece& piece : pieces) {
    auto& source = std::get<0>(piece.file);
    const std::int64_t groups = std::ssize(sizes.emplace_back(source->groups()));
    // A source may keep what it has decoded, which must not outlast the array's need for it.
    if (auto unread = groups > 1 ? source->part(0, groups) : nullptr) {
      source = std::move(unread);
    } else {
      sizes.back() = {source->rows()};
    }
  }
  const Content blank = pieces.size() > 1 || like ? blank_content(whole) : Content();
  return wrap(stored_in(whole, sizes, [pieces = std::move(pieces), blank, backend](const std::vector<GroupRun>& runs) {
    std::vector<Piece> some;
    for (const auto& [file, first, last] : runs) {
      auto& source = std::get<0>(some.emplace_back(pieces[file]).file);
      if (auto part = source->part(first, last)) source = std::move(part);
    }
    return join_as(blank, open_pieces(std::move(some), backend));
  }));
}

Array from_columns(const std::shared_ptr<const ColumnSource>& source, const Backend& backend) {
  return join_files({{source}}, backend);
}

Array from_files(const std::vector<DatasetFile>& files, const FileOpener& open, const Backend& backend) {
  if (files.empty()) throw Error(ErrorKind::value, "a dataset needs at least one file");
  std::vector<Piece> pieces;
  for (Value::Record& partition : partitions_of(files))
    pieces.push_back({open(files[pieces.size()].path), std::move(partition)});
  const auto* array = std::get_if<Array>(&pieces[0].file);
  return pieces.size() == 1 && array != nullptr && pieces[0].partition.empty() ? to_backend(*array, backend)
                                                                               : join_files(std::move(pieces), backend);
}

}  // namespace serrate
