#include "layout/datashape.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <serrate/error.hpp>
#include <set>

#include "base/text.hpp"
#include "layout/form.hpp"
#include "layout/logical/decimal.hpp"

namespace serrate {
namespace {

using Kind = Datashape::Kind;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_part(char c) { return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

std::optional<Dtype> dtype_called(const std::string& name) {
  try {
    const Dtype dtype = Dtype::named(name);
    // Short names such as f4 are not part of the type language, and can name records.
    if (dtype.name() == name || name.starts_with("datetime64") || name.starts_with("timedelta64")) return dtype;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
  return std::nullopt;
}

Datashape character(bool is_text) {
  return {.kind = Kind::numbers, .parameters = {"__array__", is_text ? "char" : "byte"}, .dtype = SERRATE_UINT8};
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  Datashape whole() {
    Datashape result = type();
    peek();
    if (at_ < text_.size()) fail("expected the end");
    return result;
  }

 private:
  Datashape type() {
    // Each node may stand in `categorical[type=[..., parameters=...]]`, and the array's length comes first.
    if (++depth_ > 3 * (kMostNesting + 1)) fail_deep();
    Datashape result = wrapped_node();
    --depth_;
    return result;
  }

  Datashape wrapped_node() {
    if (accept("[")) {
      Datashape result = type();
      if (result.kind != Kind::list) fail("only a list takes its parameters in this way");
      return closed(std::move(result));
    }
    if (accept("categorical", "[")) {
      expect("type");
      expect("=");
      Datashape result = type();
      Datashape& values = result.kind == Kind::option ? result.children[0] : result;
      if (values.kind == Kind::unknown) fail("unknown cannot be categorical");
      values.parameters.set("__categorical__", "true");
      expect("]");
      return result;
    }
    if (++nesting_ > kMostNesting + 1) fail_deep();
    Datashape result = node();
    --nesting_;
    return result;
  }

  Datashape node() {
    if (accept("?")) return around(Kind::option);
    if (accept("option", "[")) return closed(around(Kind::option));
    if (accept("var", "*")) return around(Kind::list);
    if (is_digit(peek())) {
      const std::int64_t size = integer();
      expect("*");
      Datashape list = around(Kind::list);
      list.size = size;
      return list;
    }
    if (accept("(")) return members(Kind::record, false, ")");
    if (accept("{")) return members(Kind::record, true, "}");
    if (accept("tuple", "[") && expect("[")) return closed(members(Kind::record, false, "]"));
    if (accept("struct", "[") && expect("{")) return closed(members(Kind::record, true, "}"));
    if (accept("union", "[")) return members(Kind::choice, false, "]");
    return named(word("a type"));
  }

  Datashape named(const std::string& name) {
    if (name == "unknown") return {};
    if (name == "string" || name == "bytes") {
      Datashape list{Kind::list, {character(name == "string")}, {"__array__", name == "string" ? name : "bytestring"}};
      if (accept("[")) {
        list.size = integer();
        expect("]");
      }
      return list;
    }
    if (name.starts_with("decimal") && peek() == '(') return decimal(name);
    if ((name == "char" || name == "byte") && peek() != '[') return character(name == "char");
    if (const auto dtype = dtype_with_unit(name)) {
      Datashape numbers{.kind = Kind::numbers, .dtype = *dtype};
      if (peek() != '[') return numbers;
      if (accept("[", "parameters") && expect("=")) {
        numbers.parameters = parameters();
        expect("]");
        return numbers;
      }
      // A record can be named datetime64 or timedelta64.
      if (!dtype->is_time() || !dtype->unit.empty()) fail("expected [parameters=");
    }
    if (!accept("[")) fail("there is no type " + quote(name));
    Datashape record = members(Kind::record, sees_field(), "]");
    record.parameters = Parameters("__record__", name).updated(record.parameters);
    return record;
  }

  Datashape decimal(const std::string& name) {
    expect("(");
    const std::int64_t precision = integer();
    expect(",");
    const std::int64_t scale = accept("-") ? -integer() : integer();
    expect(")");
    const std::string full = fmt::format("{}({}, {})", name, precision, scale);
    const auto type = DecimalType::named(full);
    if (!type) fail("there is no type " + quote(full));
    Datashape bytes{Kind::list, {character(false)}, Parameters("__array__", "bytestring").updated({"__list__", full})};
    bytes.size = type->bits / 8;
    return bytes;
  }

  std::optional<Dtype> dtype_with_unit(const std::string& name) {
    std::optional<Dtype> plain = dtype_called(name);
    if (!plain || !plain->is_time() || peek() != '[') return plain;
    const std::string_view unit = text_.substr(at_, text_.find(']', at_) + 1 - at_);
    const std::optional<Dtype> full = dtype_called(name + std::string(unit));
    if (full) at_ += unit.size();
    return full ? full : plain;
  }

  Datashape around(Kind kind) {
    Datashape result{kind};
    result.children.push_back(type());
    return result;
  }

  // Types separated by commas, up to `end`. Parameters may come last within square brackets.
  Datashape members(Kind kind, bool has_names, std::string_view end) {
    Datashape result{kind};
    if (has_names) result.names.emplace();
    std::set<std::string> seen;
    if (accept(end)) return result;
    do {
      if (end == "]" && accept("parameters", "=")) {
        result.parameters = parameters();
        break;
      }
      if (result.names) {
        const std::string& name = result.names->emplace_back(field_name());
        if (!seen.insert(name).second) fail(fmt::format("the field {} repeats", quote(name)));
        expect(":");
      }
      result.children.push_back(type());
    } while (accept(","));
    expect(end);
    return result;
  }

  // Reads `]` or `, parameters={...}]`.
  Datashape closed(Datashape type) {
    if (accept(",") && expect("parameters") && expect("=")) {
      type.parameters = type.parameters.updated(parameters());
    }
    expect("]");
    return type;
  }

  Parameters parameters() {
    if (peek() != '{') fail("expected a JSON object");
    return parse_parameters(json_text());
  }

  std::string field_name() {
    if (peek() != '"') return word("a field's name");
    const auto name = nlohmann::json::parse(json_text(), nullptr, false);
    if (!name.is_string()) fail("a field's name is not a JSON string");
    return name.get<std::string>();
  }

  // The JSON string or object that starts here, unchecked.
  std::string json_text() {
    const std::size_t start = at_;
    bool in_string = false;
    int open = 0;
    do {
      if (at_ >= text_.size()) fail("the JSON does not end");
      const char c = text_[at_++];
      if (c == '"') in_string = !in_string;
      if (in_string && c == '\\') ++at_;
      if (!in_string) open += (c == '{' ? 1 : 0) - (c == '}' ? 1 : 0);
    } while (in_string || open > 0);
    return std::string(text_.substr(start, at_ - start));
  }

  std::string word(const char* wanted) {
    if (!is_word_part(peek())) fail(fmt::format("expected {}", wanted));
    const std::size_t start = at_;
    while (at_ < text_.size() && is_word_part(text_[at_])) ++at_;
    return std::string(text_.substr(start, at_ - start));
  }

  std::int64_t integer() {
    std::int64_t value = 0;
    if (!is_digit(peek())) fail("expected a size");
    const auto [end, error] = std::from_chars(&text_[at_], text_.data() + text_.size(), value);
    if (error != std::errc()) fail("the size does not fit in 64 bits");
    at_ = end - text_.data();
    return value;
  }

  // Skips spaces. Gives 0 at the end.
  char peek() {
    at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
    return at_ < text_.size() ? text_[at_] : '\0';
  }

  bool accept(std::string_view token) {
    peek();
    if (!text_.substr(at_).starts_with(token)) return false;
    at_ += token.size();
    return true;
  }

  // Both or neither.
  bool accept(std::string_view first, std::string_view second) {
    const std::size_t start = at_;
    if (accept(first) && accept(second)) return true;
    at_ = start;
    return false;
  }

  bool sees_field() const {
    Parser ahead = *this;
    return ahead.peek() == '"' || (is_word_part(ahead.peek()) && !ahead.word("").empty() && ahead.accept(":"));
  }

  bool expect(std::string_view token) {
    if (!accept(token)) fail(fmt::format("expected {}", quote(token)));
    return true;
  }

  [[noreturn]] void fail_deep() const { fail(fmt::format("it is nested more than {} deep", kMostNesting)); }

  [[noreturn]] void fail(const std::string& problem) const {
    constexpr std::size_t kMostShown = 200;
    throw Error(ErrorKind::value,
                fmt::format("cannot read the type {}{}: {} at character {}", quote(text_.substr(0, kMostShown)),
                            text_.size() > kMostShown ? "..." : "", problem, at_ + 1));
  }

  std::string_view text_;
  std::size_t at_ = 0;
  int depth_ = 0;
  int nesting_ = 0;
};

}  // namespace

Datashape parse_datashape(std::string_view text) { return Parser(text).whole(); }

std::string to_json(const Datashape& type) {
  constexpr const char* kKinds[] = {"unknown", "numbers", "list", "record", "option", "union"};
  std::string detail = "null";
  if (type.kind == Kind::numbers) detail = ascii_json(type.dtype.name());
  if (type.size) detail = std::to_string(*type.size);
  if (type.names) detail = nlohmann::json(*type.names).dump(-1, ' ', true);
  std::vector<std::string> children;
  children.reserve(type.children.size());
  for (const Datashape& child : type.children) children.push_back(to_json(child));
  return fmt::format(R"(["{}", {}, {}, [{}]])", kKinds[static_cast<int>(type.kind)], detail, type.parameters.to_json(),
                     fmt::join(children, ", "));
}

}  // namespace serrate
