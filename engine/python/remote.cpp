// Opens the files that serrate._remote fetches.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "base/cancellation.hpp"
#include "io/dataset/forwarding_source.hpp"
#include "io/disk/any_file.hpp"
#include "io/disk/remote_file.hpp"
#include "python/convert.hpp"
#include "python/files.hpp"

namespace serrate::python {
namespace {

using files::RemoteFile;

// Carries Python's exception, such as Ctrl-C's, past the readers, which make their own Error of any std::exception.
struct Passing {
  std::exception_ptr thrown;
};

template <class Body>
void call_back_passing(const Body& body) {
  try {
    call_back(body);
  } catch (const nb::python_error&) {
    throw Passing{std::current_exception()};
  }
}

template <class Body>
auto receiving(const Body& body) {
  try {
    return body();
  } catch (const Passing& passing) {
    std::rethrow_exception(passing.thrown);
  }
}

template <class... Arguments>
nb::object call_method(nb::handle object, const char* name, const Arguments&... arguments) {
  return call_patiently(nb::module_::import_("functools").attr("partial")(object.attr(name), arguments...));
}

RemoteFile::Blocks wait_for_blocks(PyObject* pending) {
  for (std::optional<RemoteFile::Blocks> blocks;;) {
    check_cancelled();
    call_back_passing([&] {
      // The blocks that have been decoded, which would otherwise last as long as a stream.
      release_pending();
      const nb::object arrived = call_method(pending, "poll");
      if (arrived.is_none()) return;
      blocks.emplace();
      for (const nb::handle block : arrived) {
        const auto bytes = nb::cast<nb::bytes>(block[1]);
        blocks->push_back({nb::cast<std::int64_t>(block[0]), {bytes.c_str(), bytes.size()}, share(bytes)});
      }
    });
    if (blocks) return std::move(*blocks);
  }
}

files::InputFile remote_input(PyObject* store, const std::string& name) {
  std::shared_ptr<PyObject> file;
  std::shared_ptr<PyObject> opening;
  call_back([&] {
    const nb::object both = call_method(store, "open", from_text(name));
    file = share(both[0]);
    opening = share(both[1]);
  });
  RemoteFile::Blocks ends = wait_for_blocks(opening.get());
  const std::int64_t size = ends.back().position + std::ssize(ends.back().bytes);
  const auto start = [file](const std::vector<files::ByteRange>& ranges, bool joins) -> RemoteFile::Wait {
    std::vector<std::pair<std::int64_t, std::int64_t>> spans;
    spans.reserve(ranges.size());
    for (const auto& [position, count] : ranges) spans.emplace_back(position, position + count);
    std::shared_ptr<PyObject> pending;
    call_back_passing([&] { pending = share(call_method(file.get(), "fetch", spans, joins)); });
    return [pending] { return wait_for_blocks(pending.get()); };
  };
  return files::InputFile(std::make_shared<RemoteFile>(name, size, std::move(ends), start));
}

class ReceivingSource final : public ForwardingSource {
 public:
  using ForwardingSource::ForwardingSource;

  std::shared_ptr<ColumnSource> part(std::int64_t first, std::int64_t last) const override {
    return std::make_shared<ReceivingSource>(source().part(first, last));
  }

  void read_ahead(std::span<const std::int64_t> leaves) const override {
    receiving([&] { source().read_ahead(leaves); });
  }

  void read(std::int64_t leaf, ArrowSchema* schema, ArrowArray* array) const override {
    receiving([&] { source().read(leaf, schema, array); });
  }
};

}  // namespace

RemoteFiles::RemoteFiles(nb::handle store) : store_(share(nb::borrow(store))) {
  for (const nb::handle name : store.attr("files")) names_.insert(to_text(name));
}

OpenedFile RemoteFiles::open(const std::string& name, std::optional<FileFormat> format, const Backend& backend) const {
  OpenedFile file = receiving([&] { return open_input_file(remote_input(store_.get(), name), format, backend); });
  if (auto* source = std::get_if<0>(&file)) *source = std::make_shared<ReceivingSource>(*source);
  return file;
}

std::shared_ptr<const ColumnSource> RemoteFiles::open_with(
    const std::string& name,
    const std::function<std::shared_ptr<const ColumnSource>(const files::InputFile&)>& open_input) const {
  return std::make_shared<ReceivingSource>(receiving([&] { return open_input(remote_input(store_.get(), name)); }));
}

void RemoteFiles::passing_errors(const std::function<void()>& body) { receiving(body); }

}  // namespace serrate::python
