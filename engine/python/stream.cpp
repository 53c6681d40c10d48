// The parts of a dataset, and a query over them that is computed here or by others. serrate/_stream drives them.
#include <fmt/format.h>

#include <set>

#include "base/cancellation.hpp"
#include "base/text.hpp"
#include "io/dataset/join_rows.hpp"
#include "io/dataset/partitions.hpp"
#include "io/dataset/whole.hpp"
#include "io/disk/any_file.hpp"
#include "ops/call.hpp"
#include "python/convert.hpp"
#include "python/files.hpp"
#include "python/root/opener.hpp"
#include "query/output.hpp"
#include "query/progress_bar.hpp"
#include "query/stream_parts.hpp"

namespace serrate::python {
namespace {

using Consume = std::function<void(const Result&)>;
using Report = std::function<void(const Progress&)>;

// Combines results as they come, in a tree, so that few are held and none is copied often.
class Fold {
 public:
  explicit Fold(const SplitQuery& query) : query_(query) {}

  void add(const Result& part) {
    pending_.push_back(part);
    for (std::size_t count = ++added_; count % kWidth == 0; count /= kWidth) {
      Result combined = query_.combine(std::span(pending_).last(kWidth));
      pending_.erase(pending_.end() - kWidth, pending_.end());
      pending_.push_back(std::move(combined));
    }
  }

  Result result() const { return query_.combine(pending_); }

 private:
  static constexpr std::size_t kWidth = 32;

  const SplitQuery& query_;
  std::vector<Result> pending_;
  std::size_t added_ = 0;
};

FileOpener any_opener(nb::handle store) {
  load_arrow();
  return [remote = RemoteFiles(store), backend = work([] { return Backend(); })](const std::string& path) {
    OpenedFile file = remote.has(path) ? remote.open(path, std::nullopt, backend) : open_any_file(path, backend);
    if (auto* source = std::get_if<0>(&file)) *source = reporting(*source);
    return file;
  };
}

// `trees` has each path's tree, or None.
FileOpener trees_opener(nb::handle store, const nb::dict& trees, const std::optional<std::string>& schema) {
  std::map<std::optional<std::string>, std::shared_ptr<FileOpener>> by_tree;
  std::map<std::string, std::shared_ptr<FileOpener>> by_path;
  for (const auto [path, given] : trees) {
    const auto tree = given.is_none() ? std::nullopt : std::optional(to_text(given));
    std::shared_ptr<FileOpener>& open = by_tree[tree];
    if (!open) open = std::make_shared<FileOpener>(root_opener(store, tree, schema));
    by_path[to_text(path)] = open;
  }
  return [by_path](const std::string& path) { return (*by_path.at(path))(path); };
}

// Any thread may use it.
struct OpenDataset {
  FileOpener open;
  Dataset dataset;

  /// A few of its files that, as a dataset, have the type of all.
  std::vector<DatasetFile> samples(const std::vector<DatasetFile>& files) const {
    const std::string common = type_of(dataset.blank().state().content);
    std::set<std::pair<std::string, bool>> seen;
    std::vector<DatasetFile> firsts;
    for (const DatasetFile& file : files) {
      const Content rows = rows_of({open(file.path), partitions_of({file})[0]}, {});
      if (type_of(rows) == common) return {file};
      if (seen.emplace(type_of(rows), rows.length().get() == 0).second) firsts.push_back(file);
    }
    return firsts;
  }
};

// In Python a part is a tuple, as serrate._stream._dataset.Part describes it.
nb::tuple from_part(const Part& part) {
  return nb::make_tuple(from_text(part.path), part.version, part.first_group, part.last_group, part.first_row,
                        part.rows, from_value(part.partition));
}

Part to_part(nb::handle part) {
  const auto number = [part](int k) { return nb::cast<std::int64_t>(part[k]); };
  const Value partition = to_value(part[6]);
  return {
      to_text(part[0]), to_text(part[1]), number(2), number(3), number(4), number(5), partition.get<Value::Record>()};
}

std::unique_ptr<RowWriter> open_output(const std::string& path) {
  if (can_write(path)) return file_writer(path);
  throw Error(ErrorKind::value, fmt::format("output {} must end in .parquet, .arrow, .json or .jsonl", quote(path)));
}

// start() gives a function, and each call of that gives the next part's result.
void take_results(PyObject* start, std::size_t count, const Consume& consume) {
  std::shared_ptr<PyObject> next;
  call_back([&] { next = share(call_patiently(start)); });
  for (std::size_t k = 0; k < count; ++k) {
    Result result{Result::Items()};
    call_back([&] { result = to_object(call_patiently(next.get())).to_result(); });
    consume(result);
  }
}

void write_parts(nb::handle name, nb::handle start, std::size_t count) {
  load_arrow();
  work([&, path = to_text(name)] {
    const std::unique_ptr<RowWriter> output = open_output(path);
    add_parts([&](const Consume& consume) { take_results(start.ptr(), count, consume); }, *output);
    output->finish_rows();
  });
}

// Any thread may use it.
class Stream {
 public:
  Stream(const std::string& text, const std::string& name, Dataset dataset, const std::map<std::string, Array>& others)
      : dataset_(std::move(dataset)), query_(text, name, dataset_.blank(), others) {}

  Result run_part(const Part& part) const {
    try {
      return query_.run(dataset_.read(part));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::io) throw;
      throw Error(error.kind(), fmt::format("in the part of {} that begins at row {}: {}", printable(part.path),
                                            part.first_row, error.what()));
    }
  }

  /// Returns nothing if the result has gone to the file. `remote`, if not null, is as in take_results().
  std::optional<Result> run(const std::optional<std::string>& path, const Report& report, PyObject* remote) const {
    const std::unique_ptr<RowWriter> output = path ? open_output(*path) : nullptr;
    const auto each = [&](const Consume& consume) {
      if (remote != nullptr) return run_remotely(remote, consume, report);
      for_each_result(query_, dataset_, consume, {.progress = report});
    };
    if (output && query_.gives_rows() && !dataset_.parts().empty()) {
      add_parts(each, *output);
      output->finish_rows();
      return std::nullopt;
    }
    Fold fold(query_);
    const Result result = remote == nullptr ? stream_query(query_, dataset_, {.progress = report})
                                            : (each([&fold](const Result& part) { fold.add(part); }), fold.result());
    if (!output) return result;
    write_result(result, *output);
    return std::nullopt;
  }

 private:
  void run_remotely(PyObject* start, const Consume& consume, const Report& report) const {
    const std::vector<Part>& parts = dataset_.parts();
    Progress progress{.rows = dataset_.rows(), .parts = std::ssize(parts)};
    report(progress);
    take_results(start, parts.size(), [&](const Result& result) {
      consume(result);
      progress.rows_done += parts[progress.parts_done++].rows;
      report(progress);
    });
  }

  Dataset dataset_;
  SplitQuery query_;
};

nb::object run_stream(const Stream& stream, nb::handle output, bool shows_bar, nb::handle progress, nb::handle remote) {
  const std::optional<std::string> path = output.is_none() ? std::nullopt : std::optional(to_text(output));
  const std::optional<Result> result = work([&] {
    std::optional<ProgressBar> bar;
    if (shows_bar) bar.emplace();
    const auto report = [&, has_listener = !progress.is_none()](const Progress& done) {
      if (bar) bar->show(done);
      check_cancelled();
      if (has_listener) call_back([&] { progress(done.rows_done, done.rows); });
    };
    return stream.run(path, report, remote.is_none() ? nullptr : remote.ptr());
  });
  return result ? from_result(*result) : nb::none();
}

void define_dataset(nb::module_& module) {
  nb::class_<OpenDataset>(module, "Dataset", nb::is_final())
      .def(
          "__init__",
          [](OpenDataset* self, const nb::list& files, nb::handle store, nb::handle trees,
             const std::optional<std::string>& schema, std::optional<std::int64_t> part_rows) {
            const FileOpener open =
                trees.is_none() ? any_opener(store) : trees_opener(store, nb::cast<nb::dict>(trees), schema);
            Dataset dataset = work([&, all = to_dataset_files(files)] { return Dataset::of(all, open, part_rows); });
            new (self) OpenDataset{open, std::move(dataset)};
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg().none())
      .def("parts",
           [](const OpenDataset& self) {
             nb::list parts;
             for (const Part& part : self.dataset.parts()) parts.append(from_part(part));
             return parts;
           })
      .def("samples",
           [](const OpenDataset& self, const nb::list& files) {
             return from_dataset_files(work([&, all = to_dataset_files(files)] { return self.samples(all); }));
           })
      .def("blank", [](const OpenDataset& self) { return from_array(self.dataset.blank()); })
      .def("read", [](const OpenDataset& self, nb::handle given) {
        const Dataset& dataset = self.dataset;
        return from_array(work([&, part = to_part(given)] { return widen_part(dataset.read(part), dataset.blank()); }));
      });
}

// Python decides when the line is erased.
struct ClosableBar {
  std::unique_ptr<ProgressBar> bar = std::make_unique<ProgressBar>();
};

}  // namespace

void define_stream(nb::module_& module) {
  define_dataset(module);
  nb::class_<Stream>(module, "Stream", nb::is_final())
      .def("__init__",
           [](Stream* self, nb::handle source, nb::handle input, const OpenDataset& files, const nb::dict& given) {
             load_arrow();
             work([&, text = to_text(source), name = to_text(input), others = to_arrays(given)] {
               new (self) Stream(text, name, files.dataset, others);
             });
           })
      .def("run_part",
           [](const Stream& self, nb::handle given) {
             return from_result(work([&, part = to_part(given)] { return self.run_part(part); }));
           })
      .def("run", run_stream, nb::arg().none(), nb::arg(), nb::arg().none(), nb::arg().none());
  nb::class_<ClosableBar>(module, "ProgressBar", nb::is_final())
      .def(nb::init<>())
      .def("show",
           [](const ClosableBar& self, std::int64_t done, std::int64_t rows) {
             if (self.bar) self.bar->show({.rows_done = done, .rows = rows, .parts_done = done, .parts = rows});
           })
      .def("close", [](ClosableBar& self) { self.bar.reset(); });
  module.def("write_parts", write_parts);
  module.def("join_rows", [](const nb::list& given) {
    std::vector<Array> pieces;
    for (const nb::handle piece : given) pieces.push_back(to_array(piece));
    return from_array(work([&] { return join_rows(pieces); }));
  });
}

}  // namespace serrate::python
