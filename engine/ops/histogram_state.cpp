#include <serrate/plugin.h>

#include <serrate/histogram.hpp>

namespace serrate {

Histogram Histogram::from_state(std::vector<double> edges, bool weighted, std::vector<std::int64_t> state) {
  if (edges.size() < 2 || state.size() != (edges.size() + 1) * (weighted ? SERRATE_WEIGHT_LIMBS : 1)) {
    throw Error(ErrorKind::value, "the histogram's state does not fit its edges");
  }
  return {std::move(edges), weighted, std::move(state)};
}

}  // namespace serrate
