#include "python/root/opener.hpp"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>

#include "io/dataset/whole.hpp"
#include "io/disk/naming_path.hpp"
#include "io/root/tree.hpp"
#include "python/convert.hpp"
#include "python/files.hpp"

namespace serrate::python {
namespace {

template <class... Arguments>
nb::object call_with(nb::handle function, const Arguments&... arguments) {
  return call_patiently(nb::module_::import_("functools").attr("partial")(function, arguments...));
}

// Reads the classes of serrate._root._model.
class TreeModel {
 public:
  root::Group group(nb::handle given) {
    root::Group made{{}, nb::cast<bool>(given.attr("is_list")), to_text(given.attr("record_name"))};
    for (const auto [name, content] : nb::cast<nb::dict>(given.attr("fields"))) {
      made.fields.push_back(field(to_text(name), content));
    }
    return made;
  }

 private:
  root::Field field(std::string name, nb::handle given) {
    const std::string kind = to_text(given.type().attr("__name__"));
    if (kind == "Branch") return {std::move(name), branch(given)};
    if (kind == "Group") return {std::move(name), group(given)};
    if (kind == "Served") return {std::move(name), served(given)};
    if (kind == "Derived") return {std::move(name), static_cast<root::Derived>(nb::cast<int>(given.attr("value")))};
    return {std::move(name), root::Refused{to_text(given.attr("reason"))}};
  }

  template <class Item>
  static std::vector<Item> unpacked(nb::handle given) {
    const auto bytes = nb::cast<nb::bytes>(given);
    std::vector<Item> items(bytes.size() / sizeof(Item));
    std::copy_n(bytes.c_str(), items.size() * sizeof(Item), reinterpret_cast<char*>(items.data()));
    return items;
  }

  std::shared_ptr<const root::Branch> branch(nb::handle given) {
    std::shared_ptr<const root::Branch>& known = branches_[given.ptr()];
    if (known) return known;
    const nb::object counter = given.attr("counter");
    root::Branch made{to_text(given.attr("name")),
                      Dtype::named(to_text(given.attr("dtype"))),
                      nb::cast<std::vector<std::int64_t>>(given.attr("shape")),
                      nb::cast<bool>(given.attr("is_jagged")),
                      nb::cast<std::int64_t>(given.attr("header_bytes")),
                      counter.is_none() ? nullptr : branch(counter),
                      unpacked<std::int64_t>(given.attr("starts")),
                      unpacked<files::ByteRange>(given.attr("places"))};
    for (const nb::handle basket : given.attr("embedded")) {
      const auto bytes = nb::cast<nb::bytes>(basket);
      made.embedded.emplace_back(bytes.c_str(), bytes.size());
    }
    if (const nb::object pages = given.attr("pages"); !pages.is_none()) {
      made.pages = {nb::cast<bool>(pages.attr("is_split")), nb::cast<bool>(pages.attr("are_ends")), {}};
      for (const nb::handle own : pages.attr("of_baskets")) made.pages->of_baskets.push_back(unpacked<root::Page>(own));
    }
    return known = std::make_shared<const root::Branch>(std::move(made));
  }

  static root::Served served(nb::handle given) {
    const auto read = [function = share(given.attr("read"))](root::Range entries) {
      std::optional<Array> array;
      call_back([&] { array = to_array(call_with(function.get(), entries.first, entries.last)); });
      return array.value();  // NOLINT(bugprone-unchecked-optional-access)
    };
    return {to_array(given.attr("blank")), read, nb::cast<std::int64_t>(given.attr("cost"))};
  }

  std::map<PyObject*, std::shared_ptr<const root::Branch>> branches_;
};

// How uproot gets at the file. It gives the bytes from the first position of each pair up to the second.
nb::object byte_reader(const files::InputFile& input) {
  return nb::cpp_function([input](const std::vector<std::pair<std::int64_t, std::int64_t>>& spans) {
    std::vector<files::ByteRange> ranges;
    ranges.reserve(spans.size());
    for (const auto& [first, stop] : spans) ranges.push_back({first, stop - first});
    std::vector<std::string> pieces;
    work([&] {
      RemoteFiles::passing_errors([&] {
        files::naming_path("read", input.name(), [&] {
          const auto held = input.remote() == nullptr ? nullptr : input.remote()->fetch(ranges)();
          pieces.clear();
          for (const auto& [position, count] : ranges) pieces.push_back(input.read(position, count));
        });
      });
    });
    nb::list all;
    for (const std::string& piece : pieces) all.append(nb::bytes(piece.data(), piece.size()));
    return all;
  });
}

class RootFiles {
 public:
  RootFiles(nb::handle store, std::optional<std::string> schema) : remote_(store), schema_(std::move(schema)) {}

  std::shared_ptr<const ColumnSource> open(const std::string& path, const std::optional<std::string>& tree,
                                           std::int64_t entries_before) const {
    const auto open_input = [&](const files::InputFile& input) {
      files::naming_path("read", path, [&] { input.require_start({"root\0", 5}, "a ROOT file"); });
      root::Tree described{.entries_before = entries_before};
      call_back([&] {
        const nb::object describe = nb::module_::import_("serrate._root._metadata").attr("describe");
        const nb::object model = call_with(describe, from_text(path), byte_reader(input), input.size(),
                                           tree ? from_text(*tree) : nb::none(), schema_);
        described.fields = TreeModel().group(model[0]);
        described.clusters = nb::cast<std::vector<std::int64_t>>(model[1]);
      });
      return root::open_tree(input, std::move(described));
    };
    if (remote_.has(path)) return reporting(remote_.open_with(path, open_input));
    return reporting(open_input(files::naming_path("read", path, [&] { return files::InputFile(path); })));
  }

 private:
  RemoteFiles remote_;
  std::optional<std::string> schema_;
};

// Each file is a path and a tree.
nb::object read_root(const nb::list& given, nb::handle store, const std::optional<std::string>& schema,
                     const std::optional<std::string>& backend) {
  std::vector<std::pair<std::string, std::optional<std::string>>> trees;
  for (const nb::handle file : given) {
    trees.emplace_back(to_text(file[0]), file[1].is_none() ? std::nullopt : std::optional(to_text(file[1])));
  }
  return from_array(work([&, files = RootFiles(store, schema)] {
    std::vector<Piece> pieces;
    std::int64_t entries = 0;
    for (const auto& [path, tree] : trees) {
      const auto source = files.open(path, tree, entries);
      entries = (Length(entries) + source->rows()).get();
      pieces.push_back({source});
    }
    return join_files(std::move(pieces), backend_named(backend));
  }));
}

// `write` gets the descriptor of a file that appears at the path if it returns.
void write_through(nb::handle name, nb::handle write) {
  work([write, path = to_text(name)] {
    const auto file = files::naming_path("write", path, [&] { return std::make_unique<files::OutputFile>(path); });
    call_back([&] { call_with(write, file->descriptor()); });
    files::naming_path("write", path, [&] { file->commit(); });
  });
}

}  // namespace

FileOpener root_opener(nb::handle store, const std::optional<std::string>& tree,
                       const std::optional<std::string>& schema) {
  return [files = RootFiles(store, schema), tree](const std::string& path) { return files.open(path, tree, 0); };
}

void define_root(nb::module_& module) {
  module.def("read_root", read_root);
  module.def("write_through", write_through);
}

}  // namespace serrate::python
