#include "layout/parameters.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include "layout/logical/labels.hpp"

namespace serrate {

Parameters::Parameters(const std::string& key, const std::string& text) : entries_{{key, ascii_json(text)}} {}

const std::string& Parameters::json(const std::string& key) const {
  static const std::string absent;
  for (const auto& [name, value] : entries_) {
    if (name == key) return value;
  }
  return absent;
}

std::string Parameters::text(const std::string& key) const {
  const std::string& value = json(key);
  if (!value.starts_with('"')) return {};
  if (value.find('\\') == std::string::npos) return value.substr(1, value.size() - 2);
  return nlohmann::json::parse(value).get<std::string>();
}

std::string Parameters::to_json() const {
  std::string text;
  for (const auto& [key, value] : entries_) {
    if (!key.starts_with(kLabelPrefix)) text += (text.empty() ? "" : ", ") + ascii_json(key) + ": " + value;
  }
  return "{" + text + "}";
}

void Parameters::set(const std::string& key, const std::string& json) {
  const auto found =
      std::find_if(entries_.begin(), entries_.end(), [&key](const auto& entry) { return entry.first == key; });
  if (found == entries_.end()) {
    if (json != "null") entries_.emplace_back(key, json);
  } else if (json == "null") {
    entries_.erase(found);
  } else {
    found->second = json;
  }
}

Parameters Parameters::shared_with(const Parameters& other) const {
  Parameters result = *this;
  std::erase_if(result.entries_, [&other](const auto& entry) { return other.json(entry.first) != entry.second; });
  return result;
}

Parameters Parameters::updated(const Parameters& other) const {
  Parameters result = *this;
  for (const auto& [key, value] : other.entries_) result.set(key, value);
  return result;
}

bool Parameters::operator==(const Parameters& other) const {
  const auto is_within = [](const Parameters& some, const Parameters& all) {
    return std::ranges::all_of(some.entries_, [&all](const auto& entry) {
      return entry.first.starts_with(kLabelPrefix) || all.json(entry.first) == entry.second;
    });
  };
  return is_within(*this, other) && is_within(other, *this);
}

bool Parameters::same_kind(const Parameters& other) const {
  return json("__array__") == other.json("__array__") && json("__list__") == other.json("__list__") &&
         json("__record__") == other.json("__record__");
}

std::string ascii_json(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

}  // namespace serrate
