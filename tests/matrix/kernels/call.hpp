// One kernel call, described in host memory so that it can be made on any backend.
#pragma once

#include <functional>
#include <stdexcept>

#include "cell.hpp"
#include "program.hpp"

namespace serrate::matrix {

/// A call to a backend returned a status other than SERRATE_OK.
struct CallFailed : std::runtime_error {
  CallFailed(serrate_status code, const std::string& message) : std::runtime_error(message), status(code) {}
  serrate_status status;
};

/// Calls an entry of the subject's table that takes a context first and an error last. Throws CallFailed.
template <class Function, class... Arguments>
void invoke(const Subject& subject, Function serrate_plugin_table::*entry, Arguments... arguments) {
  if (subject.table->*entry == nullptr) throw CallFailed(SERRATE_FAILED, "the plugin lacks this kernel");
  serrate_error error{};
  const serrate_status status = (subject.table->*entry)(subject.context, arguments..., &error);
  if (status != SERRATE_OK) throw CallFailed(status, error.message);
}

class Stage;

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

/// Makes the call with outputs filled with `poison`. Throws if it fails, changes an input or writes outside an output.
std::vector<Column> run(const Subject& subject, const Call& call, std::uint8_t poison = 0xa5);

/// Compares each subject's outputs with the expected ones.
void expect_outputs(Trial& trial, const std::string& what, const Call& call, const std::vector<Column>& expected);
/// The same, expecting what the reference backend gives.
void compare(Trial& trial, const std::string& what, const Call& call);

/// Adds a kernel case for each shape.
bool add_shape_cases(const std::string& cell, const std::function<void(Trial&, const Lists&)>& body);

}  // namespace serrate::matrix
