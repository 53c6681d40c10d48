#include "layout/host_content.hpp"

#include <fmt/format.h>
#define XXH_STATIC_LINKING_ONLY  // For the size of its state.
#include <xxhash.h>

#include <serrate/error.hpp>
#include <serrate/sdk/types.hpp>

#include "base/cancellation.hpp"
#include "layout/logical/decimal.hpp"
#include "layout/packing/branches.hpp"
#include "layout/take.hpp"
#include "runtime/graph/expression.hpp"

namespace serrate {
namespace {

using std::int64_t;

// The canonical layout, still on the backend.
struct Plan {
  Content like;
  Buffer items;
  Buffer imaginary;
  std::vector<Plan> children;
};

Plan plan(const Content& content, std::vector<Buffer>& buffers) {
  require_supported(content);
  Plan result{content};
  std::vector<Content> children(content.children().begin(), content.children().end());
  if (const Primitive* numbers = content.primitive()) {
    // Memory from outside may hold any non-zero byte for true.
    result.items = numbers->dtype.is_bool() ? numbers->data | numbers->data : numbers->data;
    result.imaginary = numbers->imaginary;
  } else if (const List* given = content.list()) {
    const List list = packed(*given);
    if (!list.lists->size()) result.items = list.lists->offsets();
    children[0] = list.content;
  } else if (const Option* option = content.option()) {
    result.items = option->valid | option->valid;
    children[0] = keep_where(option->content, option->valid);
  } else if (const Union* node = content.as_union()) {
    const Buffer valid = validity(content);
    const Union moved{valid ? choose(valid, node->tags, 0) : node->tags, {}};
    result.items = moved.tags;
    children[0] = make_option(valid, children[0]);
    const auto rows = is_wide(content) ? std::optional(RowsByTag(moved.tags, children.size())) : std::nullopt;
    for (std::size_t k = 0; k < children.size(); ++k) {
      children[k] = rows ? rows->items_of(k, children[k]) : keep_where(children[k], moved.is_branch(k));
    }
  }
  if (result.items) buffers.push_back(result.items);
  if (result.imaginary) buffers.push_back(result.imaginary);
  for (const Content& child : children) result.children.push_back(plan(child, buffers));
  return result;
}

HostContent fetch(const Plan& planned) {
  HostContent host{planned.like, planned.like.length().get()};
  if (planned.like.unknown() != nullptr && host.length != 0) {
    throw Error(ErrorKind::value, "the array is not valid: it refers to items of an EmptyArray");
  }
  if (planned.items) host.items = read(planned.items);
  if (planned.imaginary) host.imaginary = read(planned.imaginary);
  for (const Plan& child : planned.children) host.children.push_back(fetch(child));
  return host;
}

double real_at(const HostItems& items, int64_t index) {
  const std::uint64_t word = sdk::load_word(items.data.get(), items.dtype, index);
  return items.dtype == SERRATE_FLOAT64 ? sdk::from_word<double>(word) : sdk::from_word<float>(word);
}

Value number_at(const HostContent& host, int64_t index) {
  const Dtype& dtype = host.like.primitive()->dtype;
  if (dtype.is_complex()) return std::complex(real_at(host.items, index), real_at(host.imaginary, index));
  if (dtype.is_float()) return real_at(host.items, index);
  const std::uint64_t word = sdk::load_word(host.items.data.get(), dtype.storage, index);
  if (dtype.is_bool()) return word != 0;
  if (dtype.is_time()) return Value::Time{static_cast<int64_t>(word), dtype.name()};
  return dtype.is_unsigned() ? Value(word) : Value(static_cast<int64_t>(word));
}

Value::List moved_from(std::span<Value> items) {
  Value::List list;
  list.reserve(items.size());
  for (Value& item : items) {
    check_cancelled();
    list.push_back(std::move(item));
  }
  return list;
}

Value::List lists_to_values(const HostContent& host) {
  const auto size = host.like.list()->lists->size();
  const auto offset = [&](int64_t list) { return size ? list * *size : host.items.as<int64_t>()[list]; };
  // Characters that were picked from a string still read as one.
  const HostContent& child = host.children[0];
  const std::string kind = child.like.parameters().text("__array__");
  const bool is_text = kind == "char" || host.like.parameters().text("__array__") == "string";
  const bool is_bytes = child.like.primitive() != nullptr && child.items.dtype == SERRATE_UINT8;
  const bool is_string = host.like.is_string() || (is_bytes && (is_text || kind == "byte"));
  const auto decimal = decimal_type(host.like);
  Value::List items = is_string ? Value::List() : to_values(child);
  Value::List values;
  values.reserve(host.length);
  for (int64_t i = 0; i < host.length; ++i) {
    check_cancelled();
    if (decimal) {
      const std::string_view bytes(child.items.as<char>() + offset(i), decimal->bits / 8);
      values.push_back(Value::decimal(decimal_text(bytes, decimal->scale)));
    } else if (is_string) {
      const char* bytes = child.items.as<char>();
      std::string text(bytes + offset(i), bytes + offset(i + 1));
      values.push_back(is_text ? Value(std::move(text)) : Value(Value::Bytes{std::move(text)}));
    } else {
      values.emplace_back(moved_from(std::span(items).subspan(offset(i), offset(i + 1) - offset(i))));
    }
  }
  return values;
}

Value record_at(const Record& record, std::vector<Value::List>& fields, int64_t index) {
  if (record.is_tuple) {
    Value::Tuple tuple;
    for (Value::List& field : fields) tuple.items.push_back(std::move(field[index]));
    return tuple;
  }
  Value::Record named;
  for (std::size_t k = 0; k < fields.size(); ++k) named.emplace_back(record.names[k], std::move(fields[k][index]));
  return named;
}

void hash(const HostContent& host, XXH3_state_t* state) {
  for (const HostItems* items : {&host.items, &host.imaginary}) {
    XXH3_128bits_update(state, items->data.get(), items->length * sdk::item_size(items->dtype));
  }
  for (const HostContent& child : host.children) hash(child, state);
}

std::string hexadecimal(XXH128_hash_t hash) { return fmt::format("{:016x}{:016x}", hash.high64, hash.low64); }

}  // namespace

HostContent to_host(const Content& content) {
  std::vector<Buffer> buffers;
  const Plan planned = plan(content, buffers);
  // Together, so that they share kernels. A constant scalar needs none.
  std::erase_if(buffers, [](const Buffer& buffer) { return buffer.constant().has_value(); });
  materialize(buffers);
  return fetch(planned);
}

Value::List to_values(const HostContent& host) {
  if (host.like.list() != nullptr) return lists_to_values(host);
  std::vector<Value::List> children;
  for (const HostContent& child : host.children) children.push_back(to_values(child));
  std::vector<std::size_t> used(children.size());
  Value::List values;
  values.reserve(host.length);
  for (int64_t i = 0; i < host.length; ++i) {
    check_cancelled();
    if (host.like.primitive() != nullptr) {
      values.push_back(number_at(host, i));
    } else if (const Record* record = host.like.record()) {
      values.push_back(record_at(*record, children, i));
    } else {
      const std::uint8_t flag = host.items.as<std::uint8_t>()[i];
      const bool is_option = host.like.option() != nullptr;
      const std::size_t child = is_option ? 0 : flag;
      values.push_back(is_option && flag == 0 ? Value() : std::move(children[child][used[child]++]));
    }
  }
  return values;
}

std::string digest_of(const HostContent& host, const std::string& type) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(), XXH3_freeState);
  if (!state) throw std::bad_alloc();
  XXH3_128bits_reset(state.get());
  XXH3_128bits_update(state.get(), type.c_str(), type.size() + 1);
  hash(host, state.get());
  return hexadecimal(XXH3_128bits_digest(state.get()));
}

std::string digest_of(std::string_view bytes) { return hexadecimal(XXH3_128bits(bytes.data(), bytes.size())); }

}  // namespace serrate
