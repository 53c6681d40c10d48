// Fails when a kernel is added to the ABI without a cell.
#include <algorithm>
#include <serrate/backend.hpp>

#include "cell.hpp"

namespace serrate::matrix {
namespace {

void check_coverage(Trial& trial) {
  const std::vector<Case> cases = all_cases();
  const Activity activity = Backend(trial.reference.name).activity();
  std::string without_cell;
  for (const auto& kernel : activity.launches) {
    const auto covers = [&](const Case& other) { return other.level == Level::kernel && other.cell == kernel.first; };
    if (std::ranges::none_of(cases, covers)) without_cell += kernel.first + " ";
  }
  trial.expect_same(trial.reference, "the kernels without a cell", without_cell, "");

  // The kernels stand together in the table, so this finds one that the engine has no name for.
  constexpr std::size_t kSlots = (offsetof(serrate_plugin_table, has_op) - offsetof(serrate_plugin_table, map)) /
                                 sizeof(serrate_plugin_table::map);
  trial.expect_same(trial.reference, "the number of named kernels", std::to_string(activity.launches.size()),
                    std::to_string(kSlots));
}

const bool kRegistered = add_case({.cell = "coverage", .part = "kernels", .body = check_coverage});

}  // namespace
}  // namespace serrate::matrix
