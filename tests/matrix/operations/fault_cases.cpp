// The engine on a backend whose calls fail, and on one that has run many queries.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <serrate/query.hpp>

#include "cell.hpp"
#include "runtime/device/backend_name.hpp"
#include "runtime/device/device.hpp"
#include "runtime/device/loader.hpp"

namespace serrate::matrix {
namespace {

using std::int64_t;

// Together they use every kernel.
const std::vector<std::string> kQueries = {
    "a, b = unzip(combinations(x, 2))\nhistogram(sqrt(a * a + b * b)[a > b], bins=20, range=(0, 9), weights=0.1)",
    "best = argsort(x, ascending=False)[:, :2]\nzip({'top': x[best], 'sum': sum(x, axis=1)}, depth_limit=1)[num(x) > "
    "1]",
    "concatenate([x, cumsum(x, axis=0)], axis=1), searchsorted(unique(x, axis=None), x)",
};

// Lists whose buffers are generated, so that loading and checking them can fail too.
Array lists_of_numbers(int64_t rows, const Backend& backend) {
  std::vector<int64_t> offsets{0};
  while (std::ssize(offsets) <= rows) offsets.push_back(offsets.back() + std::ssize(offsets) * 7 % 6);
  std::vector<double> values;
  while (std::ssize(values) < offsets.back()) values.push_back(static_cast<double>(values.size() * 37 % 61) / 7);
  const auto generator = [](const HostBuffer& buffer) { return Generator([buffer] { return buffer; }); };
  return from_buffers(
      R"({"class": "ListOffsetArray", "offsets": "i64", "form_key": "lists",
                          "content": {"class": "NumpyArray", "primitive": "float64", "form_key": "items"}})",
      rows, {{"lists-offsets", generator(host_buffer(offsets))}, {"items-data", generator(host_buffer(values))}},
      backend);
}

std::string digest_on(const std::string& query, const Array& x) {
  const DefaultBackend scope(x.backend());
  return digest(run_query(query, {{"x", x}}));
}

// A subject's plugin, with calls that can be made to fail. It has one context and one thread at a time.
class Failing {
 public:
  enum class Kind { allocation, copy, kernel };

  explicit Failing(const Subject& subject) : plugin_{subject.name, "", *subject.table} {
    real_ = subject.table;
    using Table = serrate_plugin_table;
    wrap<Kind::allocation, &Table::allocate>();
    wrap<Kind::copy, &Table::copy>();
    wrap<Kind::kernel, &Table::map, &Table::scan, &Table::compact, &Table::reduce, &Table::sort, &Table::scatter,
         &Table::search, &Table::histogram>();
    device_ = std::make_unique<Device>(subject.name, plugin_, parse_backend_name(subject.name).options());
  }

  Backend backend() const { return Backend(*device_); }

  /// After this many calls of the kind have passed, that many more fail.
  static void arm(Kind kind, int64_t passing, int64_t failing) { plan_ = {kind, passing, failing, false}; }
  /// Returns whether any call failed.
  static bool disarm() { return std::exchange(plan_, {}).has_failed; }

 private:
  struct Plan {
    Kind kind;
    int64_t passing;
    int64_t failing;
    bool has_failed;
  };

  template <Kind Which, auto Entry, class... Arguments>
  static serrate_status call(Arguments... arguments) {
    if (plan_.kind != Which || plan_.passing-- > 0 || plan_.failing-- <= 0) return (real_->*Entry)(arguments...);
    plan_.has_failed = true;
    serrate_error* error = std::get<sizeof...(Arguments) - 1>(std::tuple(arguments...));
    std::snprintf(error->message, sizeof error->message, "on purpose");
    return Which == Kind::allocation ? SERRATE_OUT_OF_MEMORY : SERRATE_FAILED;
  }

  template <Kind Which, auto... Entries>
  void wrap() {
    const auto replace = [](auto& entry, std::remove_reference_t<decltype(entry)> wrapper) {
      if (entry != nullptr) entry = wrapper;
    };
    (replace(plugin_.table.*Entries, call<Which, Entries>), ...);
  }

  static inline const serrate_plugin_table* real_ = nullptr;
  static inline Plan plan_{};
  Plugin plugin_;
  std::unique_ptr<Device> device_;
};

// Returns how many calls of the kind the query makes.
int64_t fail_each_call(Trial& trial, const Backend& backend, const std::string& query, Failing::Kind kind) {
  constexpr int64_t kRows = 50;
  const Subject& subject = trial.subjects.front();
  const std::string expected = digest_on(query, lists_of_numbers(kRows, trial.reference.name));
  for (int64_t passing = 0;; ++passing) {
    const std::string what = fmt::format("{}\nwith call {} of kind {} failing", query, passing, static_cast<int>(kind));
    {
      const Array x = lists_of_numbers(kRows, backend);
      std::string outcome;
      Failing::arm(kind, passing, INT64_MAX);
      try {
        outcome = digest_on(query, x);
      } catch (const Error& error) {
        const bool names_size = std::string_view(error.what()).find("B: on purpose") != std::string_view::npos;
        const bool is_clear = kind == Failing::Kind::allocation ? error.kind() == ErrorKind::memory && names_size
                                                                : error.kind() == ErrorKind::backend;
        outcome = is_clear ? "a clear error" : error.what();
      }
      if (!Failing::disarm()) return passing;
      trial.expect_same(subject, what, outcome, "a clear error");
      trial.expect_same(subject, what + ", then again on the same array", digest_on(query, x), expected);
    }
    trial.expect_same(subject, what + ", the bytes left in use", std::to_string(backend.memory().in_use), "0");
  }
}

void fail_every_call(Trial& trial) {
  const Subject& subject = trial.subjects.front();
  // A context lives as long as the process.
  static auto& failing = *new Failing(subject);
  for (const std::string& query : kQueries) {
    for (const auto kind : {Failing::Kind::allocation, Failing::Kind::copy, Failing::Kind::kernel}) {
      if (fail_each_call(trial, failing.backend(), query, kind) == 0) trial.fail(subject, "no call was made to fail");
    }
  }
  // One refusal, which emptying the pools would cure, is no error.
  Failing::arm(Failing::Kind::allocation, 3, 1);
  const std::string found = digest_on(kQueries[0], lists_of_numbers(9, failing.backend()));
  if (!Failing::disarm()) trial.fail(subject, "no allocation was made to fail");
  trial.expect_same(subject, "after one refusal", found,
                    digest_on(kQueries[0], lists_of_numbers(9, trial.reference.name)));
}

void run_out_of_memory(Trial& trial) {
  const Subject& subject = trial.subjects.front();
  const Backend backend(subject.name);
  const Array x = lists_of_numbers(100'000, backend);
  const std::string before = digest_on(kQueries[1], x);
  std::string outcome = "no error";
  try {
    digest_on("local_index(pad_none(x[:1], 10**17, clip=True))", x);
  } catch (const Error& error) {
    const bool names_size = std::string_view(error.what()).find("800.0 PB") != std::string_view::npos;
    outcome = error.kind() == ErrorKind::memory && names_size ? "out of memory for 800 PB" : error.what();
  }
  trial.expect_same(subject, "a huge result", outcome, "out of memory for 800 PB");
  trial.expect_same(subject, "a query after that", digest_on(kQueries[1], x), before);

  // That query has filled the pool again. A device may not be able to return all of it.
  EXPECT_THROW(backend.device().allocate(int64_t{1} << 56, SERRATE_INT64), Error);
  const int64_t pooled = backend.memory().pooled;
  backend.trim();
  trial.expect_same(subject, "the pool after a refusal", std::to_string(pooled),
                    std::to_string(backend.memory().pooled));
}

// The sizes recur, so after the first tenth of the queries the pool has seen them all.
void run_many_queries(Trial& trial, int64_t count) {
  constexpr int64_t kSizes = 10;
  const Subject& subject = trial.subjects.front();
  const Backend backend(subject.name);
  backend.trim();
  const int64_t in_use = backend.memory().in_use;
  std::map<int64_t, std::string> digests;
  int64_t early = 0;
  for (int64_t number = 0; number < count; ++number) {
    const int64_t variety = number % (kSizes * std::ssize(kQueries));
    const std::string& query = kQueries[variety / kSizes];
    const std::string found = digest_on(query, lists_of_numbers(int64_t{4} << variety % kSizes, backend));
    backend.synchronize();
    const MemoryUse memory = backend.memory();
    if (number < count / 10) early = std::max(early, memory.pooled);
    const std::string what = fmt::format("after query {}, ", number);
    if (memory.pooled > early)
      return trial.fail(subject, fmt::format("{}the pool grew from {} to {} bytes", what, early, memory.pooled));
    if (!trial.expect_same(subject, what + "the result", found, digests.emplace(variety, found).first->second) ||
        !trial.expect_same(subject, what + "the bytes in use", std::to_string(memory.in_use), std::to_string(in_use))) {
      return;
    }
  }
}

bool add(const char* part, std::function<void(Trial&)> body, bool full_only = false) {
  return add_case({"faults", part, Level::operation, Mode::all_virtual, full_only, true, std::move(body)});
}

const bool registered = add("every_call", fail_every_call) && add("out_of_memory", run_out_of_memory) &&
                        add("many_queries", [](Trial& trial) { run_many_queries(trial, 600); }) &&
                        add(
                            "ten_thousand_queries", [](Trial& trial) { run_many_queries(trial, 10'000); }, true);

}  // namespace
}  // namespace serrate::matrix
