// A histogram as columns of block characters.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <serrate/histogram.hpp>

namespace serrate {
namespace {

constexpr int kRows = 16;
constexpr std::array kBlocks = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};

std::string amount(double value) {
  return value == std::trunc(value) && std::abs(value) < 1e15 ? fmt::format("{:.0f}", value)
                                                              : fmt::format("{:.6g}", value);
}

// A label under every tick that has room for one.
std::string axis_lines(const std::vector<double>& edges, std::size_t merged, std::size_t repeat, std::size_t margin) {
  const std::size_t columns = (edges.size() - 2) / merged + 1;
  const std::size_t step = std::max<std::size_t>(columns / (columns % 6 == 0 ? 6 : 5), (11 + repeat) / repeat);
  std::string line = std::string(margin, ' ') + " └";
  std::string labels;
  for (std::size_t column = 0; column <= columns; ++column) {
    const bool is_tick = column % step == 0;
    const std::string label = fmt::format("{:.4g}", edges[std::min(column * merged, edges.size() - 1)]);
    if (is_tick)
      labels += std::string(std::max(margin + 2 + column * repeat, labels.size() + 1) - labels.size(), ' ') + label;
    for (std::size_t k = 0; k < (column < columns ? repeat : 1); ++k) line += is_tick && k == 0 ? "┬" : "─";
  }
  return line + '\n' + labels + '\n';
}

}  // namespace

std::string to_string(const Histogram& histogram, int width) {
  const std::vector<double> counts = histogram.counts();
  const std::size_t room = std::max(width - 16, 10);
  const std::size_t merged = (counts.size() - 1) / room + 1;
  std::vector<double> columns((counts.size() - 1) / merged + 1);
  for (std::size_t bin = 0; bin < counts.size(); ++bin) columns[bin / merged] += counts[bin];
  const std::size_t repeat = std::min<std::size_t>(room / columns.size(), 6);

  double top = 0;
  for (const double column : columns) top = std::isfinite(column) ? std::max(top, column) : top;
  const std::size_t margin = amount(top).size();
  std::string text;
  for (int row = kRows - 1; row >= 0; --row) {
    std::string line = fmt::format("{:>{}} {}",
                                   row == kRows - 1 ? amount(top)
                                   : row == 0       ? "0"
                                                    : "",
                                   margin, row == kRows - 1 || row == 0 ? "┤" : "│");
    for (const double column : columns) {
      // Anything above zero shows.
      const double eighths = column > 0 ? std::ceil(std::min(column / top, 1.0) * kRows * 8) - row * 8 : 0;
      for (std::size_t k = 0; k < repeat; ++k) line += kBlocks[static_cast<int>(std::clamp(eighths, 0.0, 8.0))];
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  text += axis_lines(histogram.edges(), merged, repeat, margin);
  return text + fmt::format("{} in {} bins{}; underflow {}, overflow {}",
                            amount(std::accumulate(counts.begin(), counts.end(), 0.0)), counts.size(),
                            merged == 1 ? "" : fmt::format(" ({} to a column)", merged), amount(histogram.underflow()),
                            amount(histogram.overflow()));
}

}  // namespace serrate
