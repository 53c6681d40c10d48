// Reading a JSON document, with errors that name the place.
#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace serrate::corrections {

std::string file_bytes(const std::string& path);

/// A value in a document. Each accessor throws if the value is of another kind.
class Entry {
 public:
  /// The whole document. Python's Infinity and NaN are numbers.
  static Entry parse(std::string_view bytes, const std::string& name);

  bool is_text() const;
  bool is_object() const;

  /// A member that is null counts as absent.
  std::optional<Entry> find(const std::string& key) const;
  Entry operator[](const std::string& key) const;
  std::vector<std::string> keys() const;
  std::vector<Entry> items() const;

  const std::string& text() const;
  /// The position of this text among the choices. `noun` says what they are.
  std::size_t choice(std::string_view noun, const std::vector<std::string>& choices) const;
  /// Also takes "inf", "+inf" and "-inf".
  double number() const;
  std::int64_t integer() const;

  /// Throws `file.json: corrections[2].data: problem`.
  [[noreturn]] void fail(const std::string& problem) const;

 private:
  struct Document;
  Entry(std::shared_ptr<const Document> document, const nlohmann::json& value, std::string path)
      : document_(std::move(document)), value_(&value), path_(std::move(path)) {}
  void require(bool holds, std::string_view needed) const;

  std::shared_ptr<const Document> document_;
  const nlohmann::json* value_;
  std::string path_;
};

}  // namespace serrate::corrections
