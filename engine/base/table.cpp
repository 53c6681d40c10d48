#include "base/table.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace serrate {

std::string aligned(const Table& rows) {
  std::vector<std::size_t> widths(rows.at(0).size());
  for (const auto& row : rows) {
    for (std::size_t k = 0; k < row.size(); ++k) widths[k] = std::max(widths[k], row[k].size());
  }
  std::vector<std::string> lines;
  for (const auto& row : rows) {
    std::string& line = lines.emplace_back();
    for (std::size_t k = 0; k < row.size(); ++k) line += fmt::format("{:{}}  ", row[k], widths[k]);
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return fmt::to_string(fmt::join(lines, "\n"));
}

}  // namespace serrate
