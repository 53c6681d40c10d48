#include "call.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <serrate/sdk/types.hpp>

namespace serrate::matrix {

using std::int64_t;

Call map_call(const Program& program, const std::vector<serrate_dtype>& dtypes) {
  return [=](Stage& stage) {
    const serrate_map_args args{sizeof args, stage.program(program), stage.outputs(program, dtypes)};
    return stage.launch(&serrate_plugin_table::map, args);
  };
}

Call scan_call(const Program& program, const Lists& lists, bool leading_zero) {
  return [=](Stage& stage) {
    const serrate_scan_args args{sizeof args, stage.program(program), stage.lists(lists),
                                 stage.output(program.type_of(program.results[0]), lists.length + leading_zero),
                                 leading_zero};
    return stage.launch(&serrate_plugin_table::scan, args);
  };
}

Call compact_call(const Program& program, const Lists& lists, const std::vector<serrate_dtype>& dtypes) {
  return [=](Stage& stage) {
    int64_t kept = -1;
    stage.skip_output_number();
    int64_t* new_offsets = lists.offsets ? stage.output<int64_t>(SERRATE_INT64, lists.count + 1) : nullptr;
    const serrate_compact_args args{
        sizeof args, stage.program(program), stage.outputs(program, dtypes), stage.lists(lists), new_offsets, &kept};
    std::vector<Column> written = stage.launch(&serrate_plugin_table::compact, args);
    for (std::size_t k = lists.offsets ? 1 : 0; k < written.size(); ++k) {
      written[k].bytes.resize(std::clamp<int64_t>(kept, 0, lists.length) * sdk::item_size(written[k].dtype));
    }
    written.insert(written.begin(), Column(SERRATE_INT64, std::vector{kept}));
    return written;
  };
}

Call reduce_call(const Program& program, const Lists& lists, serrate_reducer reducer, bool with_found) {
  return [=](Stage& stage) {
    const bool gives_rank = reducer == SERRATE_REDUCE_ARGMIN || reducer == SERRATE_REDUCE_ARGMAX;
    const serrate_dtype type = gives_rank ? SERRATE_INT64 : program.type_of(program.results[0]);
    const serrate_reduce_args args{
        sizeof args,
        stage.program(program),
        stage.lists(lists),
        stage.output(type, lists.count),
        reducer == SERRATE_REDUCE_COMPLEX_PRODUCT ? stage.output(type, lists.count) : nullptr,
        reducer,
        with_found ? stage.output<std::uint8_t>(SERRATE_BOOL, lists.count) : nullptr};
    return stage.launch(&serrate_plugin_table::reduce, args);
  };
}

Call sort_call(const SharedColumn& values, const Lists& lists, bool descending, bool positions) {
  return [=](Stage& stage) {
    const serrate_sort_args args{
        sizeof args,        {stage.input("the values", values), lists.length, values->dtype},
        stage.lists(lists), stage.output(positions ? SERRATE_INT64 : values->dtype, lists.length),
        descending,         positions};
    return stage.launch(&serrate_plugin_table::sort, args);
  };
}

Call scatter_call(const SharedColumn& values, const SharedColumn& positions, const SharedColumn& initial) {
  return [=](Stage& stage) {
    const serrate_scatter_args args{sizeof args,
                                    stage.input<int64_t>("the values", values),
                                    stage.input<int64_t>("the positions", positions),
                                    values->length(),
                                    stage.output<int64_t>(SERRATE_INT64, initial->length(), initial.get()),
                                    initial->length()};
    return stage.launch(&serrate_plugin_table::scatter, args);
  };
}

Call search_call(const SharedColumn& sorted, const Lists& sorted_lists, const SharedColumn& needles,
                 const Lists& needle_lists, bool right) {
  return [=](Stage& stage) {
    const serrate_search_args args{sizeof args,
                                   stage.input<int64_t>("the sorted items", sorted),
                                   sorted_lists.length,
                                   stage.lists(sorted_lists),
                                   stage.input<int64_t>("the needles", needles),
                                   needle_lists.length,
                                   stage.lists(needle_lists),
                                   stage.output<int64_t>(SERRATE_INT64, needle_lists.length),
                                   right};
    return stage.launch(&serrate_plugin_table::search, args);
  };
}

Call histogram_call(const Program& program, int64_t bins, double low, double high) {
  return [=](Stage& stage) {
    const int64_t width = program.results.size() == 2 ? SERRATE_WEIGHT_LIMBS : 1;
    const serrate_histogram_args args{
        sizeof args, stage.program(program), bins, low, high, stage.output<int64_t>(SERRATE_INT64, (bins + 2) * width)};
    return stage.launch(&serrate_plugin_table::histogram, args);
  };
}

std::vector<Column> run(const Subject& subject, const Call& call, Placement placement) {
  Stage stage(subject, placement);
  return call(stage);
}

std::vector<Column> expected_of(const Trial& trial, const Call& call) {
  Stage stage(trial.reference);
  return call(stage);
}

namespace {

std::string account_of(const Trial& trial, const Call& call, std::optional<Place> place) {
  std::string account;
  Stage stage(trial.reference, place, account);
  call(stage);
  return account;
}

bool gives(Trial& trial, const Subject& subject, Placement placement, const std::string& what, const Call& call,
           const Oracle& oracle) {
  try {
    const std::vector<Column> actual = run(subject, call, placement);
    const std::vector<Column>& expected = oracle(actual);
    for (int k = 0; k < std::ssize(actual); ++k) {
      const auto account = [&](int64_t index) { return account_of(trial, call, Place{k, index}); };
      if (!trial.expect_same(subject, fmt::format("{}, output {}", what, k), actual[k], expected.at(k), account)) {
        return false;
      }
    }
    return true;
  } catch (const std::runtime_error& error) {
    trial.fail(subject, fmt::format("{}: {}{}", what, error.what(), indented(account_of(trial, call, std::nullopt))));
    return false;
  }
}

}  // namespace

void expect_outputs(Trial& trial, const std::string& what, const Call& call, const std::vector<Column>& expected,
                    Effort effort) {
  expect_outputs(
      trial, what, call, [&](const auto& /*actual*/) -> const auto& { return expected; }, effort);
}

void expect_outputs(Trial& trial, const std::string& what, const Call& call, const Oracle& oracle, Effort effort) {
  // The command that repeats a failure names one subject, which must then get at least the placement that it has here.
  // Chance chooses, since a count would fall into step with the caller's loops.
  Random turn(trial.seed + trial.calls++, what);
  const int64_t side = turn.between(0, 1);
  const int64_t count = std::ssize(trial.subjects);
  if (effort == Effort::once) {
    const Subject& subject = trial.subjects[turn.between(0, count - 1)];
    // A case may have only two calls, so its sides alternate.
    trial.last_side = trial.last_side ? 1 - *trial.last_side : side;
    gives(trial, subject, kPlacements[*trial.last_side], what, call, oracle);
    // Otherwise each subject would keep the scratch memory of its largest call.
    if (count > 1) subject.table->trim(subject.context);
    return;
  }
  const bool is_host = trial.subjects.front().table->memory_space == SERRATE_MEMORY_HOST;
  const int64_t poison = turn.between(0, std::ssize(kPlacements) - 1);
  for (int64_t k = 0; k < std::max<int64_t>(count, is_host ? std::ssize(kPlacements) : 1); ++k) {
    const Placement placement = kPlacements[is_host ? (side + k) % std::ssize(kPlacements) : poison];
    if (!gives(trial, trial.subjects[k % count], placement, what, call, oracle) && count == 1) return;
  }
}

void compare(Trial& trial, const std::string& what, const Call& call, Effort effort) {
  if (effort == Effort::thoroughly) return expect_outputs(trial, what, call, expected_of(trial, call));
  start_comparing(trial, what, call, effort)();
}

std::function<void()> start_comparing(Trial& trial, const std::string& what, const Call& call, Effort effort) {
  const auto expected = std::async(std::launch::async, [&trial, call] { return expected_of(trial, call); }).share();
  return [=, &trial] {
    expect_outputs(
        trial, what, call, [&](const auto& /*actual*/) -> const auto& { return expected.get(); }, effort);
  };
}

bool add_shape_cases(const std::string& cell, const std::function<void(Trial&, const Lists&)>& body) {
  constexpr double kFullScale = 12;
  for (const std::string& name : shape_names()) {
    add_case({.cell = cell, .part = name, .body = [=](Trial& trial) {
                body(trial, Lists(make_shape(trial.random, name, trial.full ? kFullScale : 1)));
              }});
  }
  return true;
}

}  // namespace serrate::matrix
