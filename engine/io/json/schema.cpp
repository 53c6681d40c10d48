#include "io/json/schema.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/cancellation.hpp"
#include "base/text.hpp"
#include "io/json/scanner.hpp"
#include "io/json/spellings.hpp"
#include "runtime/graph/generator.hpp"
#include "runtime/graph/holdings.hpp"

namespace serrate {
namespace {

namespace ondemand = simdjson::ondemand;
using Json = nlohmann::ordered_json;
using std::int64_t;

enum class Kind { boolean, integer, number, string, array, object };
constexpr std::string_view kKindNames[] = {"boolean", "integer", "number", "string", "array", "object"};

[[noreturn]] void refuse_schema(const std::string& path, const std::string& problem) {
  throw Error(ErrorKind::type, fmt::format("the JSON schema of {} {}", path, problem));
}

const Json& member(const Json& schema, const std::string& key, const std::string& path) {
  if (!schema.is_object()) refuse_schema(path, "must be an object");
  if (!schema.contains(key)) refuse_schema(path, "needs " + quote(key));
  return schema[key];
}

Json parse_schema(const std::string& text) {
  const auto limit_depth = [](int depth, Json::parse_event_t, const Json&) {
    // Each level of objects is two levels of its schema.
    if (depth > 2 * kMostNesting) throw Error(ErrorKind::value, "the JSON schema is nested too deeply");
    return true;
  };
  try {
    return Json::parse(text, limit_depth);
  } catch (const Json::exception& error) {
    throw Error(ErrorKind::value, "the JSON schema is not valid JSON: " + printable(error.what()));
  }
}

}  // namespace

// The values at one place in the schema. `path` names that place as JSONPath does, as in `$[*].pt`.
class SchemaReader::Column {
 public:
  Column(const Json& schema, std::string path) : path_(std::move(path)) {
    read_kind(member(schema, "type", path_));
    if (kind_ == Kind::array) {
      children_.emplace_back(member(schema, "items", path_), path_ + "[*]");
      if (schema.contains("minItems") && schema.contains("maxItems") && schema["minItems"] == schema["maxItems"]) {
        if (!schema["minItems"].is_number_unsigned() || schema["minItems"] > INT32_MAX) {
          refuse_schema(path_, "needs a count below 2^31 as its minItems and maxItems");
        }
        size_ = schema["minItems"].get<int64_t>();
      }
    } else if (kind_ == Kind::object) {
      const Json& properties = member(schema, "properties", path_);
      if (!properties.is_object()) refuse_schema(path_, "needs an object as its properties");
      for (const auto& [name, property] : properties.items()) {
        positions_.emplace(name, names_.size());
        names_.push_back(name);
        children_.emplace_back(property, path_ + "." + printable(name));
      }
    } else if (kind_ == Kind::string && schema.contains("enum")) {
      for (const Json& choice : schema["enum"]) {
        if (choice.is_string()) choices_.insert(choice.get<std::string>());
      }
      if (choices_.empty()) refuse_schema(path_, "needs strings in its enum");
    }
  }

  bool is_plain(Kind kind) const { return kind_ == kind && !is_optional_; }
  Column& items() { return children_[0]; }

  void add(ondemand::value value, const JsonSpellings& spellings) {
    check_cancelled();
    const std::string_view word = trimmed(value.raw_json_token());
    if (word == "null" && is_optional_) return add_missing(1);
    if (!add_present(value, word, spellings)) {
      const std::string found = word == "[" ? "an array" : word == "{" ? "an object" : printable(word.substr(0, 40));
      mismatch(fmt::format("must be of type {}, not {}", kKindNames[static_cast<int>(kind_)], found));
    }
    if (is_optional_) valid_.push_back(1);
    ++length_;
  }

  Content finish(Device& device) && {
    const auto send = [&device](auto& items, serrate_dtype dtype) {
      return upload_counted(device, host_items(std::move(items), dtype));
    };
    const auto lists = [&] {
      const int64_t total = offsets_.back();
      return Lists::packed(send(offsets_, SERRATE_INT64), total);
    };
    std::vector<Content> children;
    for (Column& child : children_) children.push_back(std::move(child).finish(device));
    Content content;
    if (kind_ == Kind::object) {
      content = make_record(device, length_, std::move(children), std::move(names_));
    } else if (kind_ == Kind::array) {
      content = size_ ? make_regular(children[0], *size_, length_) : make_list(lists(), children[0]);
    } else if (kind_ == Kind::string) {
      content = make_string(lists(), send(bytes_, SERRATE_UINT8), true);
    } else if (kind_ == Kind::boolean) {
      content = make_numbers(send(bytes_, SERRATE_BOOL));
    } else {
      content = make_numbers(send(words_, kind_ == Kind::integer ? SERRATE_INT64 : SERRATE_FLOAT64));
    }
    if (!choices_.empty()) {
      Parameters parameters = content.parameters();
      parameters.set("__categorical__", "true");
      content = content.with_parameters(std::move(parameters));
    }
    return is_optional_ ? make_option(send(valid_, SERRATE_BOOL), content) : content;
  }

 private:
  void read_kind(const Json& given) {
    int kinds = 0;
    for (const Json& name : given.is_array() ? given : Json::array({given})) {
      const auto* found = std::ranges::find(kKindNames, name.is_string() ? name.get<std::string>() : "");
      if (name == "null") {
        is_optional_ = true;
      } else if (found == std::end(kKindNames)) {
        refuse_schema(path_, "has the unknown type " + name.dump());
      } else {
        kind_ = static_cast<Kind>(found - kKindNames);
        ++kinds;
      }
    }
    if (kinds != 1) refuse_schema(path_, "must have one type, or one and \"null\"");
  }

  [[noreturn]] void mismatch(const std::string& problem) const { throw SchemaMismatch(path_ + " " + problem); }

  // Also for the items under a missing record or regular list, which are dead and may have no option.
  void add_missing(int64_t count) {
    length_ += count;
    if (is_optional_) valid_.resize(length_);
    if (kind_ == Kind::boolean) {
      bytes_.resize(length_);
    } else if (kind_ == Kind::integer || kind_ == Kind::number) {
      words_.resize(length_);
    } else if (kind_ == Kind::object || size_) {
      if (count > INT32_MAX) throw std::bad_alloc();
      for (Column& child : children_) child.add_missing(count * size_.value_or(1));
    } else {
      offsets_.resize(length_ + 1, int64_t{offsets_.back()});
    }
  }

  // False if the value is of another type. `word` is its first token.
  bool add_present(ondemand::value& value, std::string_view word, const JsonSpellings& spellings) {
    switch (kind_) {
      case Kind::boolean:
        bytes_.push_back(word == "true" ? 1 : 0);
        return word == "true" || word == "false";
      case Kind::integer:
        return value.get_int64().get(words_.emplace_back()) == simdjson::SUCCESS;
      case Kind::number:
        return add_number(value, word, spellings);
      case Kind::string:
        if (word.starts_with('"')) add_string(value.get_string());
        return word.starts_with('"');
      case Kind::array:
        if (word == "[") add_list(value.get_array(), spellings);
        return word == "[";
      default:
        if (word == "{") add_record(value.get_object(), spellings);
        return word == "{";
    }
  }

  bool add_number(ondemand::value& value, std::string_view word, const JsonSpellings& spellings) {
    static const JsonSpellings bare_words{"NaN", "Infinity", "-Infinity"};
    std::optional<double> number =
        word.starts_with('"') ? spelled_number(value.get_string(), spellings) : spelled_number(word, bare_words);
    if (!number && (word.starts_with('"') || value.get_double().get(number.emplace()) != simdjson::SUCCESS))
      return false;
    words_.push_back(std::bit_cast<int64_t>(*number));
    return true;
  }

  void add_string(std::string_view text) {
    if (!choices_.empty() && !choices_.contains(text)) mismatch("has no " + quote(text.substr(0, 40)) + " in its enum");
    bytes_.insert(bytes_.end(), text.begin(), text.end());
    offsets_.push_back(std::ssize(bytes_));
  }

  void add_list(ondemand::array list, const JsonSpellings& spellings) {
    const int64_t start = items().length_;
    for (auto item : list) items().add(item.value(), spellings);
    const int64_t count = items().length_ - start;
    if (!size_) return offsets_.push_back(items().length_);
    if (count != *size_) mismatch(fmt::format("must have {}, not {}", counted(*size_, "item"), count));
  }

  // As in Awkward, a key that is not a property is skipped, and so is one that comes again.
  void add_record(ondemand::object record, const JsonSpellings& spellings) {
    for (auto field : record) {
      const auto found = positions_.find(field.unescaped_key().value());
      if (found == positions_.end() || children_[found->second].length_ > length_) continue;
      children_[found->second].add(field.value(), spellings);
    }
    for (Column& child : children_) {
      if (child.length_ > length_) continue;
      if (!child.is_optional_) child.mismatch("is absent, and its type does not include \"null\"");
      child.add_missing(1);
    }
  }

  std::string path_;
  Kind kind_ = Kind::object;
  bool is_optional_ = false;
  std::optional<int64_t> size_;
  std::set<std::string, std::less<>> choices_;
  std::vector<std::string> names_;
  std::map<std::string, std::size_t, std::less<>> positions_;
  std::vector<Column> children_;

  int64_t length_ = 0;
  std::vector<std::uint8_t> valid_;
  std::vector<std::uint8_t> bytes_;
  std::vector<int64_t> words_;
  std::vector<int64_t> offsets_{0};
};

SchemaReader::SchemaReader(const std::string& schema, const JsonSpellings& spellings)
    : spellings_(spellings), root_(std::make_unique<Column>(parse_schema(schema), "$")) {
  if (!joins_lists() && !root_->is_plain(Kind::object)) refuse_schema("$", R"(must have the type "array" or "object")");
}

SchemaReader::~SchemaReader() = default;

bool SchemaReader::joins_lists() const { return root_->is_plain(Kind::array); }

void SchemaReader::add(ondemand::value value) { root_->add(value, spellings_); }

Content SchemaReader::finish(Device& device) && {
  return std::move(joins_lists() ? root_->items() : *root_).finish(device);
}

}  // namespace serrate
