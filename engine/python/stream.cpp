// A query over the parts of a dataset, computed here or by others.
#include <fmt/format.h>
#include <nanobind/stl/tuple.h>

#include <set>

#include "base/cancellation.hpp"
#include "base/text.hpp"
#include "io/dataset/partitions.hpp"
#include "io/dataset/whole.hpp"
#include "io/disk/any_file.hpp"
#include "python/convert.hpp"
#include "python/files.hpp"
#include "query/output.hpp"
#include "query/progress_bar.hpp"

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

// Any thread may use it.
class Stream {
 public:
  Stream(const std::string& text, const std::string& name, const std::vector<DatasetFile>& files,
         const RemoteFiles& remote, const std::map<std::string, Array>& others, std::optional<std::int64_t> part_rows)
      : open_([remote, backend = Backend()](const std::string& path) {
          OpenedFile file = remote.has(path) ? remote.open(path, std::nullopt, backend) : open_any_file(path, backend);
          if (auto* source = std::get_if<0>(&file)) *source = reporting(*source);
          return file;
        }),
        reader_(open_),
        dataset_(Dataset::of(files, open_, part_rows)),
        query_(text, name, dataset_.blank(), others) {}

  const std::vector<Part>& parts() const { return dataset_.parts(); }

  /// The first of these files with each type, empty or not. As a dataset they have the type of all.
  std::vector<DatasetFile> samples(const std::vector<DatasetFile>& files) const {
    std::set<std::pair<std::string, bool>> seen;
    std::vector<DatasetFile> firsts;
    for (const DatasetFile& file : files) {
      const Content rows = rows_of({open_(file.path), partitions_of({file})[0]}, {});
      if (seen.emplace(type_of(rows), rows.length().get() == 0).second) firsts.push_back(file);
    }
    return firsts;
  }

  Result run_part(const Part& part) const {
    try {
      return query_.run(reader_.read(part, dataset_.blank().backend()));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::io) throw;
      throw Error(error.kind(), fmt::format("in the part of {} that begins at row {}: {}", printable(part.path),
                                            part.first_row, error.what()));
    }
  }

  /// Returns nothing if the result has gone to the file. `remote`, if not null, is as in run_remotely().
  std::optional<Result> run(const std::optional<std::string>& path, const Report& report, PyObject* remote) const {
    const std::unique_ptr<RowWriter> output = path ? open_output(*path) : nullptr;
    const auto each = [&](const Consume& consume) {
      if (remote != nullptr) return run_remotely(remote, consume, report);
      for_each_result(query_, dataset_, consume, {.progress = report});
    };
    if (output && query_.gives_rows() && !parts().empty()) {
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
  static std::unique_ptr<RowWriter> open_output(const std::string& path) {
    if (can_write(path)) return file_writer(path);
    throw Error(ErrorKind::value, fmt::format("output {} must end in .parquet, .arrow, .json or .jsonl", quote(path)));
  }

  // start() gives a function, and each call of that gives the next part's result.
  void run_remotely(PyObject* start, const Consume& consume, const Report& report) const {
    std::shared_ptr<PyObject> next;
    call_back([&] { next = share(call_patiently(start)); });
    Progress progress{.rows = dataset_.rows(), .parts = std::ssize(parts())};
    report(progress);
    for (const Part& part : parts()) {
      Result result{Result::Items()};
      call_back([&] { result = to_object(call_patiently(next.get())).to_result(); });
      consume(result);
      progress.rows_done += part.rows;
      ++progress.parts_done;
      report(progress);
    }
  }

  FileOpener open_;
  PartReader reader_;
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

}  // namespace

void define_stream(nb::module_& module) {
  using Numbers = std::tuple<std::int64_t, std::int64_t, std::int64_t, std::int64_t>;
  nb::class_<Stream>(module, "Stream", nb::is_final())
      .def("__init__",
           [](Stream* self, nb::handle source, nb::handle input, const nb::list& files, nb::handle store,
              const nb::dict& given, std::optional<std::int64_t> part_rows) {
             load_arrow();
             work([&, text = to_text(source), name = to_text(input), paths = to_dataset_files(files),
                   remote = RemoteFiles(store),
                   others = to_arrays(given)] { new (self) Stream(text, name, paths, remote, others, part_rows); });
           })
      .def("parts",
           [](const Stream& self) {
             nb::list parts;
             for (const Part& part : self.parts()) {
               parts.append(nb::make_tuple(from_text(part.path), part.version,
                                           Numbers{part.first_group, part.last_group, part.first_row, part.rows},
                                           from_value(part.partition)));
             }
             return parts;
           })
      .def("samples",
           [](const Stream& self, const nb::list& files) {
             return from_dataset_files(work([&, all = to_dataset_files(files)] { return self.samples(all); }));
           })
      .def("run_part",
           [](const Stream& self, nb::handle path, const std::string& version, const Numbers& numbers,
              nb::handle partition) {
             const auto [first_group, last_group, first_row, rows] = numbers;
             const Part part{to_text(path),
                             version,
                             first_group,
                             last_group,
                             first_row,
                             rows,
                             to_value(partition).get<Value::Record>()};
             return from_result(work([&] { return self.run_part(part); }));
           })
      .def("run", run_stream, nb::arg().none(), nb::arg(), nb::arg().none(), nb::arg().none());
}

}  // namespace serrate::python
