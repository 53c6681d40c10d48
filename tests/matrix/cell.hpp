// How a file adds cells to the conformance matrix, and how a cell compares results.
//
//   const bool registered = add_case({.cell = "sum", .part = "heavy_tail", .level = Level::operation,
//                                     .mode = Mode::mixed, .body = [](Trial& trial) { ... }});
//
// A body runs once for each backend and seed, inside a GoogleTest test, so EXPECT and ASSERT work and an exception is a
// failure. It works out what to expect once, on `trial.reference`, and compares each of `trial.subjects` with that.
// Several seeds may run at once, each on a thread and with subjects of its own.
#pragma once

#include <serrate/plugin.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "samples.hpp"

namespace serrate::matrix {

enum class Level { kernel, operation };

/// How an operation's inputs are held. Kernel cases are `raw`.
enum class Mode { raw, materialized, all_virtual, mixed };

/// One configuration of a backend: a variant and a thread count.
struct Subject {
  std::string name;  ///< For serrate::Backend.
  const serrate_plugin_table* table;
  serrate_context* context;  ///< The matrix's own. A case that leaves memory allocated in it fails.
  int threads;               ///< 0 for the backend's default.
};

/// One fault tends to fail every comparison of a case; the first few say enough.
inline constexpr int kMessagesPerCase = 3;

class Trial {
 public:
  std::span<const Subject> subjects;  ///< Every configuration of the backend under test.
  const Subject& reference;
  std::uint64_t seed;
  bool full;                     ///< Whether large sizes were asked for.
  Random random;                 ///< Depends on the seed, the cell and the part alone.
  bool alone;                    ///< Whether no other seed is running. The engine's backends serve them all.
  std::string repeat_flags;      ///< Those that run this case again, except for --backend.
  std::int64_t comparisons = 0;  ///< A case that makes none fails.
  std::int64_t calls = 0;        ///< Of kernels, however many subjects each was made on.
  std::int64_t failures = 0;
  std::optional<int> last_side;  ///< The placement of the latest large call.

  /// The best variant on the most threads, for a case that is too large to run on every subject.
  const Subject& fastest() const { return *std::ranges::max_element(subjects, {}, &Subject::threads); }

  /// Compares dtype, length and bits. A failure names `what` and shows the first difference, followed by the `account`
  /// of its index, which may be slow to make. Returns whether all agree.
  bool expect_same(const Subject& subject, const std::string& what, const Column& actual, const Column& expected,
                   const std::function<std::string(std::int64_t)>& account = nullptr);
  /// The same for a digest, a type or an error message.
  bool expect_same(const Subject& subject, const std::string& what, const std::string& actual,
                   const std::string& expected);
  /// Fails the case, adding the command that repeats it on this subject.
  void fail(const Subject& subject, const std::string& message);
};

struct Case {
  std::string cell;  ///< A row of the final table: a kernel's or an operation's name.
  std::string part;  ///< Tells the cases of one cell and mode apart.
  Level level = Level::kernel;
  Mode mode = Mode::raw;
  bool full_only = false;
  bool runs_alone = false;  ///< Its seeds take turns, since it needs much memory or measures the engine's.
  std::function<void(Trial&)> body;

  /// "cell/part", and then "/mode" unless that is raw. This is what --filter matches.
  std::string id() const;
};

/// Call before main(). Returns true, to initialise a variable with.
bool add_case(Case added);

/// Kernels before operations, and each cell's cases together.
std::vector<Case> all_cases();

std::string mode_name(Mode mode);

/// Lines to follow the first of a failure: each begins with a newline and is indented.
std::string indented(const std::string& lines);

/// The text as one word of a shell command.
std::string shell_word(const std::string& text);

/// A problem, and the command that repeats its case.
std::string failure_text(const std::string& backend, const std::string& problem, const std::string& repeat_flags);

}  // namespace serrate::matrix
