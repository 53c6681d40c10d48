#include "inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <serrate/sdk/types.hpp>

#include "layout/dtype.hpp"

namespace serrate::matrix {
namespace {

using std::int64_t;
using Integers = std::vector<int64_t>;

// Each function adds a node's buffers and returns its form.
class FormMaker {
 public:
  FormMaker(Random& random, Values kind, std::map<std::string, HostBuffer>& buffers)
      : random_(random), kind_(kind), buffers_(buffers) {}

  std::string numbers(const std::string& name, int64_t length) {
    const Dtype dtype = Dtype::named(name);
    return numbers(name, make_values(random_, dtype.storage, length * (dtype.is_complex() ? 2 : 1), kind_), length);
  }

  std::string numbers(const std::string& dtype, const Column& column, int64_t length, const std::string& extra = "") {
    buffers_[key("data")] = {host_buffer(column.bytes).data, dtype, length};
    return node("NumpyArray", fmt::format(R"("primitive": "{}"{})", dtype, extra));
  }

  std::string lists(const Integers& offsets, const std::string& content, const std::string& extra = "") {
    buffers_[key("offsets")] = host_buffer(offsets);
    return node("ListOffsetArray", R"("offsets": "i64", "content": )" + content + extra);
  }

  // The lists lie in reverse order, with a gap before each.
  std::string scattered(const Shape& shape, const std::string& dtype) {
    const std::string content = numbers(dtype, shape.length + shape.count());
    std::vector<std::int32_t> starts;
    std::vector<std::int32_t> stops;
    for (int64_t list = 0; list < shape.count(); ++list) {
      starts.push_back(static_cast<std::int32_t>(shape.length + shape.count() - shape.offsets[list + 1] - list));
      stops.push_back(static_cast<std::int32_t>(starts.back() + shape.offsets[list + 1] - shape.offsets[list]));
    }
    buffers_[key("starts")] = host_buffer(starts);
    buffers_[key("stops")] = host_buffer(stops);
    return node("ListArray", R"("starts": "i32", "stops": "i32", "content": )" + content);
  }

  std::string masked(const std::string& content, int64_t length) {
    std::vector<std::uint8_t> bits((length + 7) / 8);
    for (std::uint8_t& byte : bits) byte = static_cast<std::uint8_t>(random_.bits() | random_.bits() >> 8);
    buffers_[key("mask")] = host_buffer(bits);
    return node("BitMaskedArray", R"("mask": "u8", "valid_when": true, "lsb_order": false, "content": )" + content);
  }

  std::string regular(int size, const std::string& content) {
    return node("RegularArray", fmt::format(R"("size": {}, "content": {})", size, content));
  }

  std::string short_lists(const std::string& dtype, int64_t count) {
    const Integers offsets = random_offsets(count, 3);
    return lists(offsets, numbers(dtype, offsets.back()));
  }

  // Few letters, so that many strings share long prefixes.
  std::string strings(int64_t count) {
    const Integers offsets = random_offsets(count, 18);
    Column bytes(SERRATE_UINT8, offsets.back());
    for (std::uint8_t& byte : bytes.bytes) byte = random_.chance(0.9) ? 'a' : random_.pick(std::string("\0b\x7f", 3));
    return lists(offsets, numbers("uint8", bytes, offsets.back(), R"(, "parameters": {"__array__": "char"})"),
                 R"(, "parameters": {"__array__": "string"})");
  }

  std::string records(const std::string& dtype, int64_t length) {
    const std::string a = numbers(dtype, length);
    const std::string b = numbers("int32", length);
    const std::string c = short_lists(dtype, length);
    return node("RecordArray", fmt::format(R"("fields": ["a", "b", "c"], "contents": [{}, {}, {}])", a, b, c));
  }

  std::string either(const std::string& dtype, int64_t length) {
    const std::string flat = numbers(dtype, length);
    const std::string nested = short_lists(dtype, length);
    Integers index(length);
    std::iota(index.rbegin(), index.rend(), 0);
    buffers_[key("index")] = host_buffer(index);
    buffers_[key("tags")] = {host_buffer(make_flags(random_, length, 0.5).bytes).data, "int8", length};
    return node("UnionArray", fmt::format(R"("tags": "i8", "index": "i64", "contents": [{}, {}])", flat, nested));
  }

  std::string ranks(const Shape& shape) {
    Integers offsets{0};
    Integers items;
    for (int64_t list = 0; list < shape.count(); ++list) {
      const int64_t count = shape.offsets[list + 1] - shape.offsets[list];
      for (int64_t left = count == 0 ? 0 : random_.between(0, 4); left > 0; --left) {
        items.push_back(random_.between(-count, count - 1));
      }
      offsets.push_back(std::ssize(items));
    }
    return lists(offsets, numbers("int64", {SERRATE_INT64, items}, std::ssize(items)));
  }

 private:
  Integers random_offsets(int64_t count, int64_t longest) {
    Integers offsets{0};
    while (std::ssize(offsets) <= count) offsets.push_back(offsets.back() + random_.between(0, longest));
    return offsets;
  }

  std::string key(const char* attribute) const { return fmt::format("node{}-{}", nodes_, attribute); }
  std::string node(const char* kind, const std::string& entries) {
    return fmt::format(R"({{"class": "{}", {}, "form_key": "node{}"}})", kind, entries, nodes_++);
  }

  Random& random_;
  Values kind_;
  std::map<std::string, HostBuffer>& buffers_;
  int nodes_ = 0;
};

// A result as texts and columns, each with a name.
struct Parts {
  std::string text;
  std::vector<std::pair<std::string, Column>> columns;
  bool is_error = false;

  void add(const Result& result) {
    if (const auto* several = std::get_if<Result::Items>(&result.value)) {
      for (const Result& item : several->items) add(item);
      return;
    }
    const auto* array = std::get_if<Array>(&result.value);
    if (array == nullptr || array->is_scalar()) {
      text += fmt::format("{} (digest {}); ", to_json(to_value(result)), digest(result));
      return;
    }
    text += array->type() + "; ";
    for (const auto& [name, entry] : to_buffers(*array).buffers) {
      const auto& buffer = std::get<HostBuffer>(entry);
      const Dtype dtype = Dtype::named(buffer.dtype);
      Column column(dtype.storage, buffer.length * (dtype.is_complex() ? 2 : 1));
      std::copy_n(static_cast<const std::uint8_t*>(buffer.data.get()), column.bytes.size(), column.bytes.begin());
      columns.emplace_back(name, std::move(column));
    }
  }

  bool operator==(const Parts&) const = default;
};

bool mentions(const std::string& query, char name) {
  const auto is_word = [&query](std::size_t at) {
    return at < query.size() && (std::isalnum(query[at]) != 0 || query[at] == '_');
  };
  for (std::size_t at = query.find(name); at != std::string::npos; at = query.find(name, at + 1)) {
    if (!is_word(at - 1) && !is_word(at + 1)) return true;
  }
  return false;
}

template <class MakeArrays>
Parts outcome(const std::string& query, const Subject& subject, Mode mode, const MakeArrays& make_arrays) {
  const DefaultBackend scope(subject.name);
  Parts parts;
  try {
    parts.add(run_query(query, make_arrays(), {.materialize = mode == Mode::materialized}));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::backend || error.kind() == ErrorKind::syntax) throw;
    parts = {error.what(), {}, true};
  }
  return parts;
}

}  // namespace

Inputs::Inputs(Random& random, const Shape& shape, std::string dtype, Values kind)
    : random_(random.bits(), "inputs"), shape_(shape), dtype_(std::move(dtype)), kind_(kind) {}

const Inputs::Source& Inputs::source(char name) {
  const auto [entry, fresh] = sources_.try_emplace(name);
  if (!fresh) return entry->second;
  FormMaker make(random_, kind_, entry->second.buffers);
  const int64_t rows = shape_.count();
  const int64_t items = shape_.length;
  const auto in_rows = [&](const std::string& content) { return make.lists(shape_.offsets, content); };
  Integers counts(rows);
  std::transform(shape_.offsets.begin() + 1, shape_.offsets.end(), shape_.offsets.begin(), counts.begin(),
                 std::minus());
  entry->second.form = name == 'x'   ? in_rows(make.numbers(dtype_, items))
                       : name == 'y' ? make.scattered(shape_, dtype_)
                       : name == 'o' ? in_rows(make.masked(make.numbers(dtype_, items), items))
                       : name == 'l' ? make.masked(in_rows(make.numbers(dtype_, items)), rows)
                       : name == 'd' ? in_rows(make.short_lists(dtype_, items))
                       : name == 'g' ? make.regular(3, make.regular(2, make.numbers(dtype_, 6 * rows)))
                       : name == 'k' ? make.numbers(dtype_, rows)
                       : name == 'n' ? make.numbers("int64", {SERRATE_INT64, counts}, rows)
                       : name == 'm' ? in_rows(make.numbers("bool", make_flags(random_, items, 0.6), items))
                       : name == 'f' ? make.numbers("bool", make_flags(random_, rows, 0.6), rows)
                       : name == 'i' ? make.ranks(shape_)
                       : name == 's' ? in_rows(make.strings(items))
                       : name == 'r' ? in_rows(make.records(dtype_, items))
                                     : make.either(dtype_, rows);
  return entry->second;
}

std::map<std::string, Array> Inputs::arrays(const std::string& query, const Backend& backend, Mode mode) {
  std::map<std::string, Array> named;
  bool is_virtual = mode != Mode::materialized;
  for (const char name : std::string_view("xyoldgknmfisru")) {
    if (!mentions(query, name)) continue;
    BufferMap buffers;
    for (const auto& entry : source(name).buffers) {
      buffers[entry.first] = entry.second;
      if (is_virtual) buffers[entry.first] = Generator([buffer = entry.second] { return HostBuffer(buffer); });
      is_virtual = is_virtual != (mode == Mode::mixed);
    }
    named.emplace(std::string(1, name), from_buffers(source(name).form, shape_.count(), buffers, backend));
  }
  return named;
}

// Finds by bisection a row whose addition makes the results differ, and shows the inputs there.
std::string Inputs::account(const std::string& query, const Subject& subject, const Subject& reference, Mode mode) {
  const auto on_rows = [&](const Subject& tested, Mode how, int64_t start, int64_t stop) {
    std::map<std::string, Array> named = arrays(query, Backend(tested.name), how);
    for (auto& [name, array] : named) array = array[Range{start, stop}];
    return named;
  };
  int64_t agreeing = 0;
  int64_t differing = shape_.count();
  if (differing == 0) return "";
  while (differing - agreeing > 1) {
    const int64_t rows = std::midpoint(agreeing, differing);
    const Parts actual = outcome(query, subject, mode, [&] { return on_rows(subject, mode, 0, rows); });
    const Parts expected =
        outcome(query, reference, Mode::materialized, [&] { return on_rows(reference, Mode::materialized, 0, rows); });
    (actual == expected ? agreeing : differing) = rows;
  }
  std::string text = fmt::format("the results agree without row {} and those after it; in that row", agreeing);
  for (const auto& [name, row] : on_rows(reference, Mode::materialized, agreeing, differing)) {
    const std::string shown = to_string(row, 1, 200);
    text += fmt::format("\n  {} = {}", name, shown.substr(0, shown.find('\n')));
  }
  return text;
}

bool Inputs::compare(Trial& trial, const std::string& query, Mode mode) {
  const auto run = [&](const Subject& subject, Mode how) {
    return outcome(query, subject, how, [&] { return arrays(query, Backend(subject.name), how); });
  };
  const Parts expected = run(trial.reference, Mode::materialized);
  const std::string what = fmt::format("`{}` on {} rows of {}", query, shape_.count(), dtype_);
  for (const Subject& subject : trial.subjects) {
    const int64_t before = Backend(subject.name).memory().in_use;
    const Parts actual = run(subject, mode);
    if (trial.alone && Backend(subject.name).memory().in_use != before) {
      trial.fail(subject, what + " leaves memory allocated");
    }
    if (!trial.expect_same(subject, what, actual.text, expected.text)) continue;
    for (std::size_t k = 0; k < expected.columns.size(); ++k) {
      const auto& [name, column] = expected.columns[k];
      const auto operands = [&](int64_t /*index*/) { return account(query, subject, trial.reference, mode); };
      if (!trial.expect_same(subject, what + ", buffer " + name, actual.columns[k].second, column, operands)) break;
    }
  }
  return !expected.is_error && shape_.length > 0;
}

std::vector<Inputs> input_sets(Trial& trial) {
  // The kernel level covers large sizes; here they only have to cross the kernels' tiles now and then.
  static const std::vector<std::pair<const char*, double>> shapes = {
      {"no_lists", 1},       {"all_empty", 0.002}, {"tiny", 1},          {"singletons", 0.004},
      {"empty_runs", 0.004}, {"poisson_1", 0.005}, {"poisson_5", 0.005}, {"poisson_25", 0.01}};
  static const std::vector<std::string> dtypes = {
      "bool",   "int8",    "int16",   "int32",   "int64",     "uint8",      "uint16",         "uint32",
      "uint64", "float16", "float32", "float64", "complex64", "complex128", "datetime64[ms]", "timedelta64[s]"};
  const double scale = trial.full ? 30 : 1;
  std::vector<Inputs> sets;
  std::size_t next = trial.random.between(0, std::ssize(shapes) - 1);
  for (const std::string& dtype : dtypes) {
    const auto& [name, size] = shapes[next++ % shapes.size()];
    sets.emplace_back(trial.random, make_shape(trial.random, name, size * scale), dtype,
                      trial.random.pick(std::vector{Values::awkward, Values::ties, Values::ordinary}));
  }
  sets.emplace_back(trial.random, shape_of_counts({0, 3, 130, 0, 33, trial.full ? 1100 : 1}), "float64",
                    Values::ordinary);
  sets.emplace_back(trial.random, make_shape(trial.random, "poisson_5", 0.03 * scale), "float32", Values::awkward);
  return sets;
}

}  // namespace serrate::matrix
