#include "io/dataset/file_kind.hpp"

#include <fmt/format.h>

#include <serrate/error.hpp>

#include "base/text.hpp"

namespace serrate {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kWebPage = "a web page; check the address and the login, and end a folder's URL with /";

constexpr std::pair<std::string_view, std::string_view> kKinds[] = {
    {"PAR1", "a Parquet file; read it with from_parquet or as .parquet, unpacked if it is in gzip"},
    {"ARROW1", "an Arrow IPC file; read it with from_feather or as .arrow, unpacked if it is in gzip"},
    {"PARE", "an encrypted Parquet file; decrypt it with pyarrow.parquet.encryption"},
    {"\xFF\xFF\xFF\xFF", "an Arrow stream, and the stream format is not read; load it with pyarrow.ipc.open_stream"},
    {"FEA1", "a Feather 1 file; load it with pyarrow.feather and pass that to from_arrow"},
    {"root\0"sv, "a ROOT file; read it in Python with from_root, whose result to_parquet can convert"},
    {"\x89HDF\r\n", "an HDF5 file, which is not read; load it with h5py and pass its arrays to from_numpy"},
    {"ORC", "an ORC file, which is not read; load it with pyarrow.orc and pass that to from_arrow"},
    {"Obj\1", "an Avro file, which is not read; convert it to Parquet, as Polars and DuckDB can"},
    {"\x93NUMPY", "a NumPy .npy file; load it with numpy.load and pass that to from_numpy"},
    {"SQLite format 3", "an SQLite database, which is not read; export a table to Parquet"},
    {"\x80\4\x95", "a Python pickle; load it with pickle, if you trust it"},
    {"\x80\5\x95", "a Python pickle; load it with pickle, if you trust it"},
    {"PK\3\4", "a zip archive; unpack it, load an .npz with numpy.load, or convert an .xlsx to Parquet"},
    {"\x28\xB5\x2F\xFD", "compressed with zstd; unpack it"},
    {"\x04\x22\x4D\x18", "compressed with LZ4; unpack it"},
    {"BZh", "compressed with bzip2; unpack it"},
    {"\3757zXZ", "compressed with xz; unpack it"},
    {"version https://git-lfs", "a Git LFS pointer; fetch the data with git lfs pull"},
    {"<!DOCTYPE", kWebPage},
    {"<!doctype", kWebPage},
    {"<html", kWebPage},
    {"<?xml", "XML, which is not read; convert it to JSON or Parquet"},
};

// Takes one line off the text, and counts its separators outside quotes. Tabs around a JSON value do not count.
int separators_in_line(std::string_view& text, char separator) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  const std::size_t first = line.find_first_not_of(" \t\r");
  if (first == std::string_view::npos || "[{/#"sv.find(line[first]) != std::string_view::npos) return 0;
  int count = 0;
  bool is_quoted = false;
  for (const char letter : line.substr(first, line.find_last_not_of(" \t\r") + 1 - first)) {
    // Binary data, or a string whose escapes may hide a quote.
    if ((static_cast<unsigned char>(letter) < '\t') || letter == '\\') return 0;
    if (letter == '"') is_quoted = !is_quoted;
    if (letter == separator && !is_quoted) ++count;
  }
  return count;
}

bool is_csv(std::string_view start) {
  if (start.starts_with("\xEF\xBB\xBF")) start.remove_prefix(3);
  for (const char separator : ",\t;"sv) {
    std::string_view rest = start.substr(0, kTellingBytes);
    const int in_header = separators_in_line(rest, separator);
    if (in_header > 0 && separators_in_line(rest, separator) == in_header) return true;
  }
  return false;
}

}  // namespace

std::optional<std::string_view> kind_of_file(std::string_view start) {
  // First, since a header may begin with any word.
  if (is_csv(start)) return kCsvKind;
  for (const auto& [magic, kind] : kKinds) {
    if (start.starts_with(magic)) return kind;
  }
  return std::nullopt;
}

void refuse_what_is_not_json(std::string_view start, std::string_view name) {
  if (const auto kind = kind_of_file(start))
    throw Error(ErrorKind::value, fmt::format("{} is {}", printable(name), *kind));
}

}  // namespace serrate
