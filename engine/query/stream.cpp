// Runs a query part by part, and combines the results.
#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <serrate/stream.hpp>

#include "base/resources.hpp"
#include "base/tasks.hpp"
#include "base/text.hpp"
#include "io/dataset/join_rows.hpp"
#include "layout/merge.hpp"
#include "ops/call.hpp"
#include "query/evaluator.hpp"
#include "query/parser.hpp"
#include "query/splitting.hpp"
#include "query/stream_parts.hpp"
#include "runtime/device/backend_name.hpp"

namespace serrate {

struct SplitQuery::State {
  std::string text;
  std::string name;
  Array blank;
  std::map<std::string, Array> others;
  QueryOptions options;
  query::Query parsed = query::parse(text, options.name);
  /// The result for no rows, which shows how each of its items combines.
  Object shape = evaluate(blank);

  Object evaluate(const Array& rows) const {
    const DefaultBackend scope(rows.backend());
    std::map<std::string, Object> inputs{{name, {rows, Share::rows}}};
    for (const auto& [other, array] : others) inputs.emplace(other, Object{array});
    return query::evaluate(parsed, text, inputs, options);
  }
};

namespace {

// The same values on that backend, holding no more memory than they need and nothing of the file.
Array detached(const Array& array, const Backend& backend) {
  const Buffers copy = to_buffers(array);
  return from_buffers(copy.form, copy.length, copy.buffers, backend);
}

class Combiner {
 public:
  Combiner(const Object& shape, const Backend& backend) : shape_(shape), backend_(backend) {
    for (const Object& item : shape.items()) items_.emplace_back(item, backend);
    if (shape.share == Share::counts) total_ = *shape.get_if<Histogram>();
  }

  void add(const Result& part) {
    const auto* histogram = std::get_if<Histogram>(&part.value);
    const auto* array = std::get_if<Array>(&part.value);
    const auto* several = std::get_if<Result::Items>(&part.value);
    if (total_ && histogram != nullptr) {
      total_ = *total_ + *histogram;
    } else if (shape_.share == Share::rows && array != nullptr) {
      if (array->length() > 0) pieces_.push_back(detached(*array, backend_));
    } else if (several != nullptr && several->items.size() == items_.size() && shape_.share == Share::whole) {
      for (std::size_t k = 0; k < items_.size(); ++k) items_[k].add(several->items[k]);
    } else if (depends_on_part(shape_)) {
      throw Error(ErrorKind::type, "a part's result is not from this query");
    }
  }

  Result result() const {
    if (total_) return {*total_};
    Result result = shape_.to_result();
    if (auto* several = std::get_if<Result::Items>(&result.value)) {
      std::transform(items_.begin(), items_.end(), several->items.begin(), std::mem_fn(&Combiner::result));
    }
    if (pieces_.empty()) return result;
    const Array joined = join_rows(pieces_);
    const std::string type = type_of(shape_.get_if<Array>()->state().content);
    const std::string found = type_of(joined.state().content);
    if (found != type) refuse_split(fmt::format("joining parts of {} gives {}", type, found));
    return {joined};
  }

 private:
  const Object& shape_;
  Backend backend_;
  std::optional<Histogram> total_;
  std::vector<Array> pieces_;
  std::vector<Combiner> items_;
};

int default_parts_at_once() {
  const int wanted = std::min(std::clamp(resources::usable_cores() / 2, 3, 8), resources::affordable_threads());
  const int named = parse_backend_name(Backend().name()).threads;
  return std::min(wanted, named > 0 ? named : resources::chosen_threads().value_or(wanted));
}

Result run_part(const SplitQuery& query, const Dataset& dataset, const Part& part) {
  try {
    return query.run(dataset.read(part));
  } catch (const Error& error) {
    // An error of reading names its file already.
    if (error.kind() == ErrorKind::io || error.kind() == ErrorKind::cancelled) throw;
    throw Error(error.kind(), fmt::format("in the part of {} that begins at row {}: {}", printable(part.path),
                                          part.first_row, error.what()));
  }
}

// A part on its way, on a thread of the pool.
struct RunningPart {
  RunningPart(const SplitQuery& query, const Dataset& dataset, const Part& part)
      : task(
            1, [&, this](int /*index*/) { result = run_part(query, dataset, part); }, TaskKind::nesting) {}

  Result result{Result::Items()};
  Tasks task;
};

}  // namespace

Array widen_part(const Array& rows, const Array& blank) {
  const Call call("a part", rows);
  const std::string type = type_of(blank.state().content);
  Content content = call.array();
  if (type_of(content) == type) return wrap(content);
  const std::vector<Content> both{to_backend(blank, Backend(call.device())).state().content, content};
  // A dataset has uint64 where a part has signed integers only if it is JSON.
  content = join_pieces(both, MixedSigns::natural);
  if (type_of(content) != type) content = merge(both, false);
  if (type_of(content) != type) call.fail(ErrorKind::type, fmt::format("its {} do not fit {}", type_of(call[0]), type));
  return wrap(content);
}

SplitQuery::SplitQuery(std::string text, std::string name, const Array& like, std::map<std::string, Array> others,
                       QueryOptions options)
    : state_(std::make_shared<const State>(
          State{std::move(text), std::move(name), blank_like(like), std::move(others), std::move(options)})) {}

Result SplitQuery::run(const Array& rows) const {
  return materialize(state_->evaluate(widen_part(rows, state_->blank)).to_result());
}

Result SplitQuery::combine(std::span<const Result> parts) const {
  Combiner combiner(state_->shape, state_->blank.backend());
  for (const Result& part : parts) combiner.add(part);
  return combiner.result();
}

bool SplitQuery::gives_rows() const { return state_->shape.share == Share::rows; }

void for_each_result(const SplitQuery& query, const Dataset& dataset, const std::function<void(const Result&)>& consume,
                     const StreamOptions& options) {
  constexpr std::chrono::milliseconds kReportEvery(100);
  const std::vector<Part>& parts = dataset.parts();
  const int at_once = std::max(options.parts_at_once.value_or(default_parts_at_once()), 1);
  Progress progress{.rows = dataset.rows(), .parts = std::ssize(parts)};
  const auto report = [&] {
    if (options.progress) options.progress(progress);
  };
  // If anything throws, each of these waits for its part as it is destroyed.
  std::deque<RunningPart> running;
  report();
  for (auto next = parts.begin(); next != parts.end() || !running.empty();) {
    while (next != parts.end() && std::ssize(running) < at_once) running.emplace_back(query, dataset, *next++);
    while (!running.front().task.wait_for(kReportEvery)) report();
    running.front().task.finish();
    consume(running.front().result);
    running.pop_front();
    progress.rows_done += parts[progress.parts_done++].rows;
    report();
  }
}

Result stream_query(const SplitQuery& query, const Dataset& dataset, const StreamOptions& options) {
  Combiner combiner(query.state().shape, query.state().blank.backend());
  for_each_result(
      query, dataset, [&combiner](const Result& part) { combiner.add(part); }, options);
  return combiner.result();
}

}  // namespace serrate
