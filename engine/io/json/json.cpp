#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <cmath>
#include <serrate/dataset.hpp>
#include <serrate/io.hpp>

#include "base/cancellation.hpp"
#include "base/encoding.hpp"
#include "base/text.hpp"
#include "io/dataset/file_kind.hpp"
#include "io/json/scanner.hpp"
#include "io/json/schema.hpp"
#include "io/json/spellings.hpp"
#include "layout/builder.hpp"
#include "ops/call.hpp"
#include "runtime/device/out_of_memory.hpp"
#include "runtime/graph/holdings.hpp"

namespace serrate {
namespace {

namespace ondemand = simdjson::ondemand;

// With the colon and spaces that follow it.
constexpr std::ptrdiff_t kMostKeyBytes = 16 << 20;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

[[noreturn]] void refuse(const std::string& problem) { throw Error(ErrorKind::value, problem); }

// JSON's three words, and those that Python writes for floats that are not finite.
void add_word(std::string_view word, Builder& builder) {
  if (word == "null") return builder.add_none();
  if (word == "true" || word == "false") return builder.add_bool(word == "true");
  if (word == "NaN") return builder.add_real(NAN);
  if (word == "Infinity" || word == "-Infinity") return builder.add_real(word[0] == '-' ? -HUGE_VAL : HUGE_VAL);
  if (word == "]") refuse("a comma or colon has no value after it");
  if (word.starts_with('/') || word.starts_with('#')) refuse("JSON has no comments");
  refuse(quote(word.substr(0, 40)) + " is not a JSON value");
}

void add_number(ondemand::value& value, std::string_view word, Builder& builder) {
  if (word.find_first_of(".eE") != std::string_view::npos) return builder.add_real(value.get_double());
  std::int64_t integer = 0;
  std::uint64_t large = 0;
  if (value.get_int64().get(integer) == simdjson::SUCCESS) return builder.add_integer(integer);
  if (value.get_uint64().get(large) == simdjson::SUCCESS) return builder.add_unsigned(large);
  const bool is_long = word.size() > 18 && word.find_first_not_of("0123456789", 1) == std::string_view::npos;
  refuse(quote(word.substr(0, 40)) + (is_long ? " does not fit in 64 bits; write it as a float" : " is not a number"));
}

void add_value(ondemand::value value, Builder& builder, const JsonSpellings& spellings, int depth) {
  check_cancelled();
  if (depth > kMostNesting) refuse(fmt::format("it is nested more than {} deep", kMostNesting));
  const std::string_view word = trimmed(value.raw_json_token());
  const char first = word.empty() ? ' ' : word[0];
  if (first == '[') {
    Builder& items = builder.begin_list();
    for (auto item : value.get_array()) add_value(item.value(), items, spellings, depth + 1);
    builder.end_list();
  } else if (first == '{') {
    builder.begin_record();
    for (auto field : value.get_object()) {
      const char* key = field.key().value().raw();
      if (field.value().raw_json_token().value().data() - key > kMostKeyBytes) refuse("a key is longer than 16 MiB");
      Builder& column = builder.field(field.unescaped_key());
      add_value(field.value(), column, spellings, depth + 1);
    }
    builder.end_record();
  } else if (first == '"') {
    const std::string_view text = value.get_string();
    const std::optional<double> number = spelled_number(text, spellings);
    number ? builder.add_real(*number) : builder.add_string(text);
  } else if ((first >= '0' && first <= '9') || (first == '-' && word != "-Infinity")) {
    add_number(value, word, builder);
  } else {
    add_word(word, builder);
  }
}

class Reader {
 public:
  Reader(std::string_view text, const JsonOptions& options) : text_(text), options_(options) {}

  void add(std::string_view part, Builder& builder) {
    read(part, [&](ondemand::value value) { add_value(value, builder, options_.spellings, 0); });
  }

  // `part` of the text holds exactly one value, which is passed to `use`.
  template <class Use>
  void read(std::string_view part, const Use& use) {
    const std::size_t opener = part.empty() ? std::string_view::npos : std::string_view("[{").find(part.front());
    const bool is_cut = opener != std::string_view::npos && part.back() != "]}"[opener];
    std::string_view hint = is_cut ? "; the text may be truncated" : "";
    const simdjson::error_code unreadable = scanner_.scan(part);
    if (unreadable != simdjson::SUCCESS) fail(part, first_bad_line(part), describe(unreadable).append(hint));
    ondemand::document& document = scanner_.document();
    try {
      int count = 0;
      for (auto value : document.get_array()) {
        if (++count > 1 && is_cut && scanner_.offset() >= part.size()) refuse("it ends before its closing bracket");
        if (count > 1) {
          hint = "";
          refuse(is_cut ? "more text follows the value" : "another value follows the first");
        }
        use(value.value());
      }
      if (count == 0) refuse("it is empty");
      if (document.current_location().error() == simdjson::SUCCESS) refuse("more text follows the value");
    } catch (const simdjson::simdjson_error& error) {
      fail(part, scanner_.offset(), describe(error.error()).append(hint));
    } catch (const SchemaMismatch& error) {
      fail(part, scanner_.offset(), error.what(), "JSON schema mismatch");
    } catch (const Error& error) {
      check_cancelled();
      fail(part, scanner_.offset(), std::string(error.what()).append(hint));
    }
  }

  bool is_whole_value(std::string_view part) {
    try {
      Builder unused;
      add(part, unused);
      return true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::value) throw;
      return false;
    }
  }

 private:
  static std::string describe(simdjson::error_code code) {
    switch (code) {
      case simdjson::UTF8_ERROR:
        return "the text is not UTF-8";
      case simdjson::UNCLOSED_STRING:
      case simdjson::UNESCAPED_CHARS:
        return "a string is not closed, or holds a control character";
      case simdjson::STRING_ERROR:
        return "a string has a bad escape";
      case simdjson::NUMBER_ERROR:
      case simdjson::INCORRECT_TYPE:
        return "a number is malformed or too large";
      case simdjson::CAPACITY:
        return "one value is larger than 4 GB; use JSON Lines";
      default:
        return "a comma, colon, quote or bracket is missing or out of place";
    }
  }

  // Faults in strings and encoding come with no position, but no string spans lines.
  std::size_t first_bad_line(std::string_view part) {
    for (std::size_t start = 0; start < part.size();) {
      const std::size_t stop = std::min(part.find('\n', start), part.size());
      if (scanner_.scan(part.substr(start, stop - start)) != simdjson::SUCCESS) return start;
      start = stop + 1;
    }
    return 0;
  }

  [[noreturn]] void fail(std::string_view part, std::size_t offset, const std::string& problem,
                         std::string_view kind = "not valid JSON") const {
    for (const std::string_view extension : {".csv", ".tsv", ".CSV", ".TSV", ".csv.gz", ".tsv.gz"}) {
      if (options_.name.ends_with(extension)) refuse(fmt::format("{} is {}", printable(options_.name), kCsvKind));
    }
    const auto line = std::count(text_.data(), part.data() + std::min(offset, part.size()), '\n') + 1;
    refuse(fmt::format("{}:{}: {}: {}", printable(options_.name), line, kind, problem));
  }

  std::string_view text_;
  const JsonOptions& options_;
  JsonScanner scanner_;
};

// The size of the list or object that begins the text, or of all the text if that does not end.
std::size_t first_value_size(std::string_view text) {
  std::int64_t depth = 0;
  bool is_in_string = false;
  for (std::size_t k = 0; k < text.size(); ++k) {
    const char next = text[k];
    if (next == '"') is_in_string = !is_in_string;
    if (is_in_string) {
      if (next == '\\') ++k;
    } else if (next == '[' || next == '{') {
      ++depth;
    } else if ((next == ']' || next == '}') && --depth <= 0) {
      return k + 1;
    }
  }
  return text.size();
}

// Every value is a list or an object here, so that, as in Awkward, they need no line ends between them.
Array read_by_schema(Reader& reader, std::string_view rest, const JsonOptions& options, const std::string& schema) {
  SchemaReader rows(schema, options.spellings);
  const bool has_many = options.line_delimited ? *options.line_delimited : first_value_size(rest) < rest.size();
  const auto add = [&rows](ondemand::value value) { rows.add(value); };
  if (!has_many) reader.read(rest, add);
  while (has_many && !rest.empty()) {
    if (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());
    const std::size_t size = first_value_size(rest);
    reader.read(rest.substr(0, size), add);
    rest = trimmed(rest.substr(size));
  }
  const bool is_record = !has_many && !rows.joins_lists();
  const Content content = with_complex_numbers(std::move(rows).finish(options.backend.device()), options.spellings);
  return is_record ? unwrap_item(content) : wrap(content);
}

bool begins_container(std::string_view text) { return text.starts_with('[') || text.starts_with('{'); }

// Whether the text begins with a list or an object of several lines, and then has another.
bool has_many_documents(std::string_view text) {
  const std::size_t size = first_value_size(text);
  std::string_view rest = trimmed(text.substr(size));
  if (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());
  return begins_container(text) && text.find('\n') < size && begins_container(rest);
}

// The first line of the text, or more if that only opens a value. Where others span lines, brackets are always counted.
std::string_view next_row(std::string_view text, bool others_span_lines) {
  const std::string_view line = trimmed(text.substr(0, text.find('\n')));
  if (!begins_container(line)) return line;
  // Within a list or an object, a closing bracket is followed by a comma or another.
  const bool goes_on = trimmed(text.substr(line.size())).substr(0, 1).find_first_of(",]}") == 0;
  if (!others_span_lines && !goes_on && line.back() == (line[0] == '[' ? ']' : '}')) return line;
  const std::string_view value = text.substr(0, first_value_size(text));
  if (value.size() <= line.size()) return line;
  // A line that is cut short is followed by the next row, and is itself the place of the fault.
  const std::string_view below = text.substr(std::min(text.find('\n'), text.size() - 1) + 1);
  return line.size() > 1 && below.starts_with(line[0]) && value.size() == text.size() ? line : value;
}

void add_rows(Reader& reader, std::string_view rest, Builder& rows) {
  bool spans_lines = !reader.is_whole_value(rest.substr(0, rest.find('\n')));
  while (!rest.empty()) {
    // Files that were joined keep their marks.
    if (rest.starts_with(kByteOrderMark)) {
      rest = trimmed(rest.substr(kByteOrderMark.size()));
      continue;
    }
    const std::string_view row = next_row(rest, spans_lines);
    spans_lines = spans_lines || row.find('\n') != std::string_view::npos;
    reader.add(row, rows);
    rest = trimmed(rest.substr(row.size()));
  }
}

Array read_json(std::string_view text, const JsonOptions& options) {
  refuse_what_is_not_json(text, options.name);
  std::optional<std::string> decoded = decode_text(text, options.name);
  if (decoded) text = *decoded;
  // Lines that end in a carriage return alone.
  if (text.find('\n') == std::string_view::npos && text.find('\r') != std::string_view::npos) {
    std::string lines(text);
    std::replace(lines.begin(), lines.end(), '\r', '\n');
    text = decoded.emplace(std::move(lines));
  }
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  if (decoded) refuse_what_is_not_json(text, options.name);
  Reader reader(text, options);
  const std::string_view all = trimmed(text);
  if (options.schema) return read_by_schema(reader, all, options, *options.schema);
  const std::size_t first_end = all.find('\n');
  const bool has_lines = first_end != std::string_view::npos;
  bool by_line =
      options.line_delimited ? *options.line_delimited : has_lines && reader.is_whole_value(all.substr(0, first_end));
  // Its items may be meant as the rows.
  if (by_line && has_lines && all.starts_with('[') && format_by_extension(options.name) == FileFormat::json_lines &&
      first_value_size(all) == all.size() && reader.is_whole_value(all)) {
    refuse(fmt::format("{}:1: not valid JSON Lines: one value spans all lines; name the file .json",
                       printable(options.name)));
  }
  std::optional<Builder> rows(std::in_place);
  try {
    if (!by_line) reader.add(all, *rows);
  } catch (const Error& error) {
    // Only now, so that a lone document is passed over once.
    if (error.kind() != ErrorKind::value || options.line_delimited || !has_many_documents(all)) throw;
    by_line = true;
    rows.emplace();
  }
  if (by_line) add_rows(reader, all, *rows);
  try {
    const Content content =
        with_complex_numbers(std::move(*rows).finish(options.backend.device(), upload_counted), options.spellings);
    return by_line ? wrap(content) : unwrap_item(content);
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("{}: {}", printable(options.name), error.what()));
  }
}

}  // namespace

Array from_json(std::string_view text, const JsonOptions& options) {
  return with_all_memory([&] { return read_json(text, options); });
}

}  // namespace serrate
