#include "physics/corrections/document.hpp"

#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <serrate/error.hpp>
#include <system_error>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace serrate::corrections {
namespace {

// JSON has no words for these, and Python writes them all the same. Each becomes a string, padded so that the columns
// in messages hold where they can.
std::string quote_special_numbers(std::string_view text) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kWords{
      {{"-Infinity", R"("-inf"   )"}, {"Infinity", R"("inf"   )"}, {"NaN", R"("nan")"}}};
  std::string result;
  result.reserve(text.size());
  bool is_quoted = false;
  while (!text.empty()) {
    const auto* word =
        std::ranges::find_if(kWords, [&](const auto& w) { return !is_quoted && text.starts_with(w.first); });
    const bool is_special = word != kWords.end();
    const std::string_view next = is_special ? word->first : text.substr(0, text[0] == '\\' ? 2 : 1);
    if (next == "\"") is_quoted = !is_quoted;
    result += is_special ? word->second : next;
    text.remove_prefix(next.size());
  }
  return result;
}

}  // namespace

std::string file_bytes(const std::string& path) {
  const auto close = [](std::FILE* open) { static_cast<void>(std::fclose(open)); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"), close);
  std::string bytes;
  std::array<char, 4096> block{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    bytes.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
  }
  if (!file || std::ferror(file.get()) != 0) {
    const std::string reason = std::generic_category().message(errno);
    throw Error(ErrorKind::io, fmt::format("cannot read {}: {}", printable(path), reason));
  }
  return bytes;
}

struct Entry::Document {
  std::string name;
  nlohmann::json root;
};

Entry Entry::parse(std::string_view bytes, const std::string& name) {
  const std::optional<std::string> decoded = decode_text(bytes, name);
  try {
    const auto document = std::make_shared<const Document>(
        Document{printable(name), nlohmann::json::parse(quote_special_numbers(decoded ? *decoded : bytes))});
    return {document, document->root, ""};
  } catch (const nlohmann::json::exception& error) {
    // The library's message begins with its own code, in brackets, and may end with a token of any length.
    const std::string_view message = error.what();
    const std::string_view words = message.substr(0, message.find("; last read")).substr(message.find("] ") + 2);
    throw Error(ErrorKind::value, fmt::format("{}: {}", printable(name), printable(words)));
  }
}

bool Entry::is_text() const { return value_->is_string(); }
bool Entry::is_object() const { return value_->is_object(); }

std::optional<Entry> Entry::find(const std::string& key) const {
  require(is_object(), "an object");
  const auto member = value_->find(key);
  if (member == value_->end() || member->is_null()) return std::nullopt;
  return Entry(document_, *member, path_.empty() ? key : path_ + "." + key);
}

Entry Entry::operator[](const std::string& key) const {
  std::optional<Entry> member = find(key);
  if (!member) fail(quote(key) + " is missing");
  return std::move(*member);
}

std::vector<std::string> Entry::keys() const {
  require(is_object(), "an object");
  std::vector<std::string> all;
  for (const auto& member : value_->items()) all.push_back(member.key());
  return all;
}

std::vector<Entry> Entry::items() const {
  require(value_->is_array(), "a list");
  std::vector<Entry> all;
  for (const nlohmann::json& item : *value_) all.push_back({document_, item, fmt::format("{}[{}]", path_, all.size())});
  return all;
}

const std::string& Entry::text() const {
  require(is_text(), "a string");
  return value_->get_ref<const std::string&>();
}

std::size_t Entry::choice(std::string_view noun, const std::vector<std::string>& choices) const {
  const auto found = std::ranges::find(choices, text());
  if (found == choices.end()) fail(fmt::format("no {} {}", noun, not_among(text(), choices)));
  return found - choices.begin();
}

double Entry::number() const {
  if (is_text()) {
    if (text() == "inf" || text() == "+inf") return HUGE_VAL;
    if (text() == "-inf") return -HUGE_VAL;
    if (text() == "nan") return std::nan("");
  }
  require(value_->is_number(), "a number");
  return value_->get<double>();
}

std::int64_t Entry::integer() const {
  const bool is_too_large = value_->is_number_unsigned() && value_->get<std::uint64_t>() > INT64_MAX;
  require(value_->is_number_integer() && !is_too_large, "a 64-bit integer");
  return value_->get<std::int64_t>();
}

void Entry::require(bool holds, std::string_view needed) const {
  if (holds) return;
  fail(fmt::format("{} is needed, not {}", needed,
                   is_object()          ? "an object"
                   : value_->is_array() ? "a list"
                                        : printable(value_->dump())));
}

void Entry::fail(const std::string& problem) const {
  throw Error(ErrorKind::value,
              fmt::format("{}: {}{}{}", document_->name, printable(path_), path_.empty() ? "" : ": ", problem));
}

}  // namespace serrate::corrections
