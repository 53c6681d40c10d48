#pragma once

#include <string>
#include <utility>
#include <vector>

namespace serrate {

/// Awkward's parameters of one layout node, in the order given. Each value is JSON text, as Python writes it.
class Parameters {
 public:
  using Entries = std::vector<std::pair<std::string, std::string>>;

  Parameters() = default;
  /// One parameter whose value is a string.
  Parameters(const std::string& key, const std::string& text);

  const Entries& entries() const { return entries_; }
  bool empty() const { return entries_.empty(); }
  /// Empty if absent.
  const std::string& json(const std::string& key) const;
  /// The value if it is a string, otherwise empty.
  std::string text(const std::string& key) const;

  /// All of them as a JSON object.
  std::string to_json() const;

  /// "null" removes the key.
  void set(const std::string& key, const std::string& json);

  /// Those on which both agree.
  Parameters shared_with(const Parameters& other) const;
  /// These, overridden by `other`.
  Parameters updated(const Parameters& other) const;
  bool operator==(const Parameters& other) const;
  /// Whether they agree on the parameters that make a different type: __array__, __list__ and __record__.
  bool same_kind(const Parameters& other) const;

 private:
  Entries entries_;
};

/// A JSON string in ASCII, as Python's json.dumps writes it.
std::string ascii_json(const std::string& text);

}  // namespace serrate
