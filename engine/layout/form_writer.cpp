// Writes the canonical layout as an Awkward form and its buffers.
#include <fmt/format.h>

#include <cstring>

#include "layout/form.hpp"
#include "layout/host_content.hpp"
#include "layout/logical/labels.hpp"

namespace serrate {
namespace {

using std::int64_t;

HostBuffer numbers_of(const HostContent& host) {
  const Dtype& dtype = host.like.primitive()->dtype;
  if (!dtype.is_complex()) return {host.items.data, dtype.name(), host.length};
  const int64_t width = dtype.bytes();
  std::vector<std::uint8_t> bytes(2 * width * host.length);
  for (int64_t i = 0; i < host.length; ++i) {
    std::memcpy(&bytes[2 * i * width], host.items.as<char>() + i * width, width);
    std::memcpy(&bytes[(2 * i + 1) * width], host.imaginary.as<char>() + i * width, width);
  }
  return {host_buffer(std::move(bytes)).data, dtype.name(), host.length};
}

// Where each item of an option or a union is in its child.
HostBuffer index_of(const HostContent& host) {
  const bool is_option = host.like.option() != nullptr;
  std::vector<int64_t> used(host.children.size());
  std::vector<int64_t> index(host.length);
  for (int64_t i = 0; i < host.length; ++i) {
    const std::uint8_t flag = host.items.as<std::uint8_t>()[i];
    index[i] = !is_option ? used[flag]++ : flag != 0 ? used[0]++ : -1;
  }
  return host_buffer(std::move(index));
}

class FormWriter {
 public:
  explicit FormWriter(BufferMap& buffers) : buffers_(buffers) {}

  std::string write(const HostContent& host) {
    const std::string key = fmt::format("node{}", nodes_++);
    std::vector<std::string> children;
    for (const HostContent& child : host.children) children.push_back(write(child));
    // Awkward ignores the key "arrow".
    const std::string labels = labels_json(host.like.parameters());
    return fmt::format(R"({{"class": {}, "parameters": {}, "form_key": "{}"{}}})",
                       describe(host, key, fmt::format("{}", fmt::join(children, ", "))),
                       host.like.parameters().to_json(), key, labels.empty() ? "" : R"(, "arrow": )" + labels);
  }

 private:
  std::string describe(const HostContent& host, const std::string& key, const std::string& children) {
    if (const Primitive* numbers = host.like.primitive()) {
      buffers_[key + "-data"] = numbers_of(host);
      return fmt::format(R"("NumpyArray", "primitive": "{}")", numbers->dtype.name());
    }
    if (const List* list = host.like.list()) {
      if (const auto size = list->lists->size()) {
        return fmt::format(R"("RegularArray", "size": {}, "content": {})", *size, children);
      }
      buffers_[key + "-offsets"] = HostBuffer{host.items.data, "int64", host.items.length};
      return R"("ListOffsetArray", "offsets": "i64", "content": )" + children;
    }
    if (const Record* record = host.like.record()) {
      std::vector<std::string> names;
      for (const std::string& name : record->names) names.push_back(ascii_json(name));
      return fmt::format(R"("RecordArray", "fields": {}, "contents": [{}])",
                         record->is_tuple ? "null" : fmt::format("[{}]", fmt::join(names, ", ")), children);
    }
    if (host.like.unknown() != nullptr) return R"("EmptyArray")";
    buffers_[key + "-index"] = index_of(host);
    if (host.like.option() != nullptr) return R"("IndexedOptionArray", "index": "i64", "content": )" + children;
    buffers_[key + "-tags"] = HostBuffer{host.items.data, "int8", host.length};
    return fmt::format(R"("UnionArray", "tags": "i8", "index": "i64", "contents": [{}])", children);
  }

  BufferMap& buffers_;
  int nodes_ = 0;
};

}  // namespace

Buffers write_form(const Content& content) {
  Buffers result;
  const HostContent host = to_host(content);
  result.length = host.length;
  result.form = FormWriter(result.buffers).write(host);
  return result;
}

}  // namespace serrate
