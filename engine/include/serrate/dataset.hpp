// Many files as one array, read a part at a time. serrate/stream.hpp runs queries on them.
#pragma once

#include <serrate/io.hpp>

namespace serrate {

enum class FileFormat { parquet, arrow, json, json_lines };

/// By the extension, in either case. JSON may have ".gz" after it.
std::optional<FileFormat> format_by_extension(const std::string& path);

/// The files that a path names, sorted: itself, those that it matches as a glob, or those in and below a folder. Of a
/// folder's, these are its Parquet and Arrow files or, if it has none, its JSON files, apart from names that begin with
/// "." or "_". A file with no extension counts if it begins as a Parquet or Arrow file. Throws if a glob or a folder
/// gives none.
std::vector<std::string> list_files(const std::string& path);

struct DatasetFile {
  std::string path;
  /// The folders between the dataset's root and the file, such as "year=2024/site=north". Each `key=value` among them
  /// gives the file's records a field.
  std::string folders = {};
};

/// list_files(), with the folders. The root is the folder that is named, or what precedes a glob's first wildcard.
std::vector<DatasetFile> find_files(const std::string& path);

/// A source, whose groups are read apart, or an array, which is one part.
using OpenedFile = std::variant<std::shared_ptr<const ColumnSource>, Array>;
/// Any thread may call it, and several at once.
using FileOpener = std::function<OpenedFile(const std::string& path)>;

/// All rows of the files, in the type of Dataset::blank(). Virtual where the files are sources.
Array from_files(const std::vector<DatasetFile>& files, const FileOpener& open, const Backend& backend = {});

/// Some consecutive row groups of one file. Plain data, which another machine that sees the file can read.
struct Part {
  std::string path;
  /// The file's size and times of change when it was listed.
  std::string version;
  std::int64_t first_group = 0;
  std::int64_t last_group = 0;
  /// In the file.
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
  /// The fields that the file's folders give.
  Value::Record partition = {};
};

/// Opens parts, and keeps the latest file open for the next. Any thread may use it.
class PartReader {
 public:
  explicit PartReader(FileOpener open);

  /// Virtual if the file is a source. Throws if the file has changed since it was listed.
  Array read(const Part& part, const Backend& backend = {}) const;

 private:
  friend class Dataset;
  struct Latest;

  OpenedFile open(const std::string& path, const std::string& version) const;

  FileOpener open_;
  std::shared_ptr<Latest> latest_;
};

/// The rows of several files, end to end.
class Dataset {
 public:
  /// Opens each file once, to learn its type and its row groups. A part is as many whole groups as it takes to reach
  /// `part_rows`, or by default 262,144 rows or 8 MB of the file.
  Dataset(const std::vector<std::string>& paths, FileOpener open, std::optional<std::int64_t> part_rows = std::nullopt,
          const Backend& backend = {});
  /// The same, with the fields that the files' folders give.
  static Dataset of(const std::vector<DatasetFile>& files, FileOpener open,
                    std::optional<std::int64_t> part_rows = std::nullopt, const Backend& backend = {});

  /// In order. None is empty.
  const std::vector<Part>& parts() const { return parts_; }
  std::int64_t rows() const { return rows_; }
  /// No rows, of a type that holds those of all files. A field that some of them lack is an option, numbers and times
  /// widen, and a field whose type differs in another way is a union.
  const Array& blank() const { return blank_; }

  /// In its own file's type.
  Array read(const Part& part) const { return reader_.read(part, blank_.backend()); }

 private:
  explicit Dataset(FileOpener open);

  PartReader reader_;
  std::vector<Part> parts_;
  std::int64_t rows_ = 0;
  Array blank_;
};

/// An array of the same type with no rows. Loads nothing, and holds nothing of the original.
Array blank_like(const Array& array);

}  // namespace serrate
