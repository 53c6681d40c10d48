// Arrow's PyCapsule protocol, in and out.
#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <serrate/io.hpp>

#include "base/text.hpp"
#include "io/arrow/export.hpp"
#include "io/arrow/notes.hpp"
#include "io/dataset/join_rows.hpp"
#include "ops/call.hpp"
#include "python/settings.hpp"

namespace serrate::python {
namespace {

template <class Struct>
constexpr const char* kCapsuleName = std::is_same_v<Struct, ArrowSchema>  ? "arrow_schema"
                                     : std::is_same_v<Struct, ArrowArray> ? "arrow_array"
                                                                          : "arrow_array_stream";

struct Destroy {
  template <class Struct>
  void operator()(Struct* held) const {
    if (held->release != nullptr) held->release(held);
    delete held;
  }
};

template <class Struct>
using Owner = std::unique_ptr<Struct, Destroy>;

template <class Struct>
Owner<Struct> make_empty() {
  return Owner<Struct>(new Struct{});
}

template <class Struct>
nb::object capsule_for(Owner<Struct> owner) {
  nb::object capsule = checked(PyCapsule_New(owner.get(), kCapsuleName<Struct>, [](PyObject* self) {
    Destroy()(static_cast<Struct*>(PyCapsule_GetPointer(self, kCapsuleName<Struct>)));
  }));
  static_cast<void>(owner.release());  // NOLINT(bugprone-unused-return-value)
  return capsule;
}

// A producer's release may run Python, so it waits for the GIL's holder.
template <class Struct>
std::shared_ptr<Struct> shared_empty() {
  return {new Struct{},
          [](Struct* held) { release_with_gil([](void* spent) { Destroy()(static_cast<Struct*>(spent)); }, held); }};
}

template <class Struct>
std::shared_ptr<Struct> take_struct(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), kCapsuleName<Struct>) == 0) {
    throw Error(ErrorKind::type, fmt::format("a capsule named {} is needed", kCapsuleName<Struct>));
  }
  auto* given = static_cast<Struct*>(PyCapsule_GetPointer(capsule.ptr(), kCapsuleName<Struct>));
  if (given->release == nullptr) throw Error(ErrorKind::value, "the Arrow capsule has been used already");
  std::shared_ptr<Struct> taken = shared_empty<Struct>();
  *taken = *given;
  given->release = nullptr;
  return taken;
}

// A struct that the engine may release while the original lives on, for the next chunk or another attempt.
template <class Struct>
Struct alias_of(const std::shared_ptr<Struct>& original) {
  Struct alias = *original;
  alias.private_data = new std::shared_ptr<Struct>(original);
  alias.release = [](Struct* self) {
    delete static_cast<std::shared_ptr<Struct>*>(self->private_data);
    self->release = nullptr;
  };
  return alias;
}

using Chunks = std::vector<std::shared_ptr<ArrowArray>>;

// The array and the schema's metadata.
nb::tuple import_chunks(const std::shared_ptr<ArrowSchema>& schema, const Chunks& chunks,
                        const std::optional<std::string>& backend) {
  const Array array = work([&] {
    const Backend chosen = backend_named(backend);
    std::vector<Array> parts;
    for (const auto& chunk : chunks) {
      ArrowSchema type = alias_of(schema);
      ArrowArray data = alias_of(chunk);
      parts.push_back(from_arrow(&type, &data, chosen));
    }
    return join_rows(parts);
  });
  return nb::make_tuple(from_array(array), from_metadata(*schema));
}

// The producer runs without the GIL, which it may need on other threads, and outside work(), since it is not the
// engine.
template <class Struct>
void fetch(ArrowArrayStream& stream, int (*get)(ArrowArrayStream*, Struct*), Struct& out) {
  int status = 0;
  {
    const nb::gil_scoped_release released;
    status = get(&stream, &out);
  }
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  if (status == 0) return;
  const char* reason = stream.get_last_error(&stream);
  throw Error(status == ENOMEM ? ErrorKind::memory : ErrorKind::io,
              "the Arrow stream failed: " + printable(reason != nullptr ? reason : std::strerror(status)));
}

// A stream of one array, whose schema can be asked for any number of times.
struct OneChunk {
  std::shared_ptr<ArrowSchema> schema;
  Owner<ArrowArray> array;

  static OneChunk& of(ArrowArrayStream* stream) { return *static_cast<OneChunk*>(stream->private_data); }
};

// A consumer may move a schema's children out, so each gets children of its own.
void copy_schema(const std::shared_ptr<ArrowSchema>& root, const ArrowSchema& source, ArrowSchema& out) {
  struct Parts {
    std::shared_ptr<ArrowSchema> root;
    std::vector<Owner<ArrowSchema>> children;
    std::vector<ArrowSchema*> pointers;
    Owner<ArrowSchema> dictionary;
  };
  auto parts = std::make_unique<Parts>(Parts{root});
  for (std::int64_t k = 0; k < source.n_children; ++k) {
    parts->pointers.push_back(parts->children.emplace_back(make_empty<ArrowSchema>()).get());
    copy_schema(root, *source.children[k], *parts->pointers.back());
  }
  if (source.dictionary != nullptr) {
    parts->dictionary = make_empty<ArrowSchema>();
    copy_schema(root, *source.dictionary, *parts->dictionary);
  }
  out = source;
  out.dictionary = parts->dictionary.get();
  out.children = parts->pointers.data();
  out.private_data = parts.release();
  out.release = [](ArrowSchema* self) {
    delete static_cast<Parts*>(self->private_data);
    self->release = nullptr;
  };
}

nb::object export_stream(Owner<ArrowSchema> schema, Owner<ArrowArray> array) {
  auto stream = make_empty<ArrowArrayStream>();
  stream->private_data = new OneChunk{std::move(schema), std::move(array)};
  stream->get_schema = [](ArrowArrayStream* self, ArrowSchema* out) {
    try {
      copy_schema(OneChunk::of(self).schema, *OneChunk::of(self).schema, *out);
      return 0;
    } catch (const std::bad_alloc&) {
      return ENOMEM;
    }
  };
  stream->get_next = [](ArrowArrayStream* self, ArrowArray* out) {
    *out = std::exchange(*OneChunk::of(self).array, {});
    return 0;
  };
  stream->get_last_error = [](ArrowArrayStream* /*self*/) -> const char* { return nullptr; };
  stream->release = [](ArrowArrayStream* self) {
    delete &OneChunk::of(self);
    self->release = nullptr;
  };
  return capsule_for<ArrowArrayStream>(std::move(stream));
}

}  // namespace

ArrowOptions arrow_options(const nb::dict& given) {
  ArrowOptions options;
  read_setting(given, "list_to32", options.list_to32);
  read_setting(given, "string_to32", options.string_to32);
  read_setting(given, "bytestring_to32", options.bytestring_to32);
  read_setting(given, "metadata", options.metadata);
  return options;
}

nb::dict from_metadata(const ArrowSchema& schema) {
  nb::dict entries;
  for (const auto& [key, value] : metadata_of(schema)) {
    entries[nb::bytes(key.data(), key.size())] = nb::bytes(value.data(), value.size());
  }
  return entries;
}

void define_arrow(nb::module_& module) {
  module.def("from_arrow_array", [](nb::handle schema, nb::handle array, const std::optional<std::string>& backend) {
    return import_chunks(take_struct<ArrowSchema>(schema), {take_struct<ArrowArray>(array)}, backend);
  });
  // A stream with no chunks gives the capsule of its schema in place of an array.
  module.def("from_arrow_stream", [](nb::handle capsule, const std::optional<std::string>& backend) {
    const auto stream = take_struct<ArrowArrayStream>(capsule);
    const auto schema = shared_empty<ArrowSchema>();
    fetch(*stream, stream->get_schema, *schema);
    Chunks chunks;
    do {
      fetch(*stream, stream->get_next, *chunks.emplace_back(shared_empty<ArrowArray>()));
    } while (chunks.back()->release != nullptr);
    chunks.pop_back();
    if (!chunks.empty()) return import_chunks(schema, chunks, backend);
    const nb::dict metadata = from_metadata(*schema);
    return nb::make_tuple(capsule_for<ArrowSchema>(Owner<ArrowSchema>(new ArrowSchema(std::exchange(*schema, {})))),
                          metadata);
  });
  module.def("as_one_row", [](nb::handle record) {
    return from_array(work([scalar = to_array(record)] { return wrap(Call("to_arrow", scalar)[0]); }));
  });
  module.def("to_arrow", [](nb::handle x, bool as_table, bool as_stream, const nb::dict& given) -> nb::object {
    auto schema = make_empty<ArrowSchema>();
    auto data = make_empty<ArrowArray>();
    work([&, array = to_array(x), options = arrow_options(given)] {
      if (as_table) return TableExporter(Destination::arrow, options).next(array, schema.get(), data.get());
      to_arrow(array, schema.get(), data.get(), false, options);
    });
    if (as_stream) return export_stream(std::move(schema), std::move(data));
    return nb::make_tuple(capsule_for<ArrowSchema>(std::move(schema)), capsule_for<ArrowArray>(std::move(data)));
  });
}

}  // namespace serrate::python
