#include "targets.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <serrate/sdk/types.hpp>
#include <serrate/stream.hpp>
#include <sstream>

#include "layout/dtype.hpp"
#include "query/parser.hpp"
#include "runtime/device/device.hpp"
#include "runtime/device/loader.hpp"

namespace serrate::fuzz {
namespace {

using std::int64_t;
using Json = nlohmann::ordered_json;

// A few characters can rightly ask for years of work, so the backend refuses more than this.
constexpr int64_t kMostItems = 20'000;

template <auto Kernel, class Args>
serrate_status if_short(serrate_context* context, const Args* args, serrate_error* error) {
  return args->program->length > kMostItems ? SERRATE_FAILED : (serrate_plugin()->*Kernel)(context, args, error);
}

// The reference backend, which is linked in so that the sanitizers see inside its kernels.
Backend small_backend() {
  using Table = serrate_plugin_table;
  static Plugin plugin = [] {
    Table table = *serrate_plugin();
    table.allocate = [](serrate_context* context, std::size_t bytes, void** memory, serrate_error* error) {
      return bytes > 8 * kMostItems ? SERRATE_OUT_OF_MEMORY : serrate_plugin()->allocate(context, bytes, memory, error);
    };
    table.reduce = if_short<&Table::reduce>;
    table.compact = if_short<&Table::compact>;
    table.histogram = if_short<&Table::histogram>;
    return Plugin{"small", "", table};
  }();
  static auto& device = *new Device("small", plugin, {.size = sizeof(serrate_context_options)});
  return Backend(device);
}

// Nothing if the work is refused.
template <class Work>
std::optional<std::string> attempt(const Work& work) {
  const DefaultBackend scope(small_backend());
  try {
    return work();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (message.find('\x1b') != std::string_view::npos) throw std::logic_error("a message holds an escape code");
    return std::nullopt;
  }
}

void require_same(const std::optional<std::string>& a, const std::optional<std::string>& b, const std::string& what) {
  if (a && b && a != b) throw std::logic_error(what + " differ: " + *a + " and " + *b);
}

int64_t number_for(char letter) {
  constexpr std::string_view kLetters = "xnhw-";
  constexpr int64_t kExtremes[] = {INT64_MAX, INT64_MIN, INT32_MAX, int64_t{1} << 32, -1};
  const std::size_t extreme = kLetters.find(letter);
  return extreme != std::string_view::npos ? kExtremes[extreme] : letter - '0';
}

// Exactly as long as it says, so that reading one item too many is seen.
HostBuffer next_buffer(std::istream& lines, const std::string& dtype) {
  std::string line;
  std::getline(lines, line);
  const std::size_t width = Dtype::named(dtype).bytes() * (dtype.starts_with("complex") ? 2 : 1);
  const auto bytes = std::make_shared<std::vector<char>>(line.size() * width);
  for (std::size_t k = 0; k < line.size(); ++k) {
    const int64_t number = number_for(line[k]);
    std::memcpy(bytes->data() + k * width, &number, std::min(width, sizeof number));
  }
  return {{bytes, bytes->data()}, dtype, std::ssize(line)};
}

void add_buffers(const Json& node, std::istream& lines, BufferMap& buffers) {
  static const std::map<std::string, std::string> dtypes = {
      {"i8", "int8"}, {"u8", "uint8"}, {"i32", "int32"}, {"u32", "uint32"}, {"i64", "int64"}};
  if (!node.is_structured()) return;
  const auto key = node.find("form_key");
  const std::string prefix = (key != node.end() && key->is_string() ? key->get<std::string>() : "None") + "-";
  for (const auto& entry : node.items()) {
    const std::string text = entry.value().is_string() ? entry.value().get<std::string>() : "";
    if (entry.key() == "primitive") buffers[prefix + "data"] = next_buffer(lines, text);
    if (dtypes.contains(text)) buffers[prefix + entry.key()] = next_buffer(lines, dtypes.at(text));
    add_buffers(entry.value(), lines, buffers);
  }
}

}  // namespace

bool query(std::string_view input) {
  static const Array x = from_json(R"([{"a": 1, "b": [1.5, null], "c": {"s": "é", "u": [1, [2]]}}, {"a": -2, "b": []},
                                       {"a": 0, "b": [3, 2, 2], "c": null}])",
                                   {.backend = small_backend()});
  const auto whole = attempt([input] {
    const serrate::query::Query parsed = serrate::query::parse(input, "query");
    // Between these, a count is slow rather than refused.
    const auto is_slow = [](const auto& node) { return node.integer > 64 && node.integer < std::uint64_t{1} << 40; };
    if (std::any_of(parsed.nodes.begin(), parsed.nodes.end(), is_slow)) throw Error(ErrorKind::value, "too slow");
    const Result result = run_query(input, {{"x", x}});
    to_string(result);
    return digest(result);
  });
  if (!whole) return false;
  const auto in_parts = attempt([input] {
    const SplitQuery split(std::string(input), "x", x);
    return digest(split.combine(std::vector{split.run(x[Range{0, 1}]), split.run(x[Range{1}])}));
  });
  require_same(whole, in_parts, "the whole and the streamed result");
  return true;
}

bool json(std::string_view input) {
  const auto rewritten = [](std::string_view text) { return attempt([text] { return to_json(from_json(text)); }); };
  const auto once = rewritten(input);
  if (once) require_same(once, rewritten(*once), "the text and what it reads back as");
  return once.has_value();
}

bool form(std::string_view input) {
  std::istringstream lines{std::string(input)};
  std::string length;
  std::string text;
  std::getline(lines, length);
  std::getline(lines, text);
  BufferMap in_memory;
  attempt([&] {
    add_buffers(Json::parse(text, nullptr, false), lines, in_memory);
    return "";
  });
  BufferMap generated;
  for (const auto& entry : in_memory) generated[entry.first] = [buffer = std::get<0>(entry.second)] { return buffer; };

  const auto digest_of = [&](const BufferMap& buffers, const char* query) {
    return attempt([&] {
      const Array array = from_buffers(text, number_for(length[0]), buffers);
      to_string(array);
      return digest(run_query(query, {{"x", array}}));
    });
  };
  const auto given = digest_of(in_memory, "x");
  for (const char* query : {"x", "x[::-1]", "ravel(x)", "concatenate([x, x])", "sort(x)"}) {
    require_same(digest_of(in_memory, query), digest_of(generated, query), "memory and generators");
  }
  const auto copied = attempt([&] {
    const Buffers copy = to_buffers(from_buffers(text, number_for(length[0]), in_memory));
    return digest(from_buffers(copy.form, copy.length, copy.buffers));
  });
  require_same(given, copied, "an array and its copy");
  return given || digest_of(generated, "x") || digest_of(generated, "ravel(x)");
}

}  // namespace serrate::fuzz
