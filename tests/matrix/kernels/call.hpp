// One kernel call, described in host memory so that it can be made on any backend.
#pragma once

#include <functional>

#include "stage.hpp"

namespace serrate::matrix {

/// Puts its arguments on the stage, launches, and returns what the kernel wrote.
using Call = std::function<std::vector<Column>(Stage&)>;

/// With no dtypes, each result is stored as its value type.
Call map_call(const Program& program, const std::vector<serrate_dtype>& dtypes = {});
Call scan_call(const Program& program, const Lists& lists, bool leading_zero = false);
/// Returns the kept count, the new offsets if there are any, then the kept items of each output.
Call compact_call(const Program& program, const Lists& lists, const std::vector<serrate_dtype>& dtypes = {});
Call reduce_call(const Program& program, const Lists& lists, serrate_reducer reducer, bool with_found = false);
Call sort_call(const SharedColumn& values, const Lists& lists, bool descending, bool positions);
Call scatter_call(const SharedColumn& values, const SharedColumn& positions, const SharedColumn& initial);
Call search_call(const SharedColumn& sorted, const Lists& sorted_lists, const SharedColumn& needles,
                 const Lists& needle_lists, bool right);
Call histogram_call(const Program& program, std::int64_t bins, double low = 0, double high = 1);

/// Throws as Stage::launch does.
std::vector<Column> run(const Subject& subject, const Call& call, Placement placement = kPlacements[0]);

/// What the reference backend gives. An item that it leaves unwritten differs from one that a subject does.
std::vector<Column> expected_of(const Trial& trial, const Call& call);

/// How often a call is made. Thoroughly means on every subject and, in host memory, in every placement. Once is for
/// large calls, which take turns on the subjects and the guarded sides.
enum class Effort { thoroughly, once };

/// Compares the subjects' outputs with the expected ones.
void expect_outputs(Trial& trial, const std::string& what, const Call& call, const std::vector<Column>& expected,
                    Effort effort = Effort::thoroughly);
/// The same, where it is quicker to prove a subject's outputs right than to compute them. The oracle is given those.
using Oracle = std::function<const std::vector<Column>&(const std::vector<Column>& actual)>;
void expect_outputs(Trial& trial, const std::string& what, const Call& call, const Oracle& oracle, Effort effort);
/// The same, expecting what the reference backend gives.
void compare(Trial& trial, const std::string& what, const Call& call, Effort effort = Effort::thoroughly);
/// Starts the reference on another thread, since it is the slower part of a large call. Returns the rest of the
/// comparison.
[[nodiscard]] std::function<void()> start_comparing(Trial& trial, const std::string& what, const Call& call,
                                                    Effort effort);

/// Adds a kernel case for each shape.
bool add_shape_cases(const std::string& cell, const std::function<void(Trial&, const Lists&)>& body);

}  // namespace serrate::matrix
