// The nine physics queries, on events that are already on the backend.
#include <fmt/format.h>

#include <fstream>
#include <random>
#include <serrate/files.hpp>
#include <serrate/operations.hpp>
#include <serrate/query.hpp>
#include <sstream>

#include "suites.hpp"

namespace serrate::bench {
namespace {

std::string read_query(const std::string& name) {
  const std::string path = fmt::format("docs/examples/queries/{}.query", name);
  std::ifstream file(path);
  if (!file) throw std::runtime_error(fmt::format("cannot read {}; run this in the project's folder", path));
  std::stringstream text;
  text << file.rdbuf();
  return text.str();
}

// Drawn at random, because repeating the file would let a branch predictor learn it.
Array draw_events(const std::string& file, std::int64_t count, const Backend& backend) {
  const Array events = from_parquet(file, backend);
  std::mt19937_64 random(1);
  std::vector<std::int64_t> rows(count);
  for (std::int64_t& row : rows) row = static_cast<std::int64_t>(random() % events.length());
  return materialize(to_packed(events[from_host(host_buffer(std::move(rows)))]));
}

}  // namespace

void add_queries(const std::vector<Backend>& backends, const std::string& file, std::int64_t events) {
  const auto inputs = std::make_shared<std::map<std::string, Array>>();
  const auto digests = std::make_shared<std::map<std::string, std::string>>();
  for (const char* name : {"q1", "q2", "q3", "q4", "q5", "q6", "q7", "q8", "dimuon"}) {
    for (const Backend& backend : backends) {
      add(fmt::format("{}/{}", name, backend.name()), [=](benchmark::State& state) {
        const DefaultBackend scope(backend);
        if (!inputs->contains(backend.name())) inputs->emplace(backend.name(), draw_events(file, events, backend));
        const std::string text = read_query(name);
        const auto run = [&] { return materialize(run_query(text, {{"events", inputs->at(backend.name())}})); };
        if (const std::string own = digest(run()); digests->try_emplace(name, own).first->second != own) {
          throw std::runtime_error(fmt::format("{} gives another result on {}", name, backend.name()));
        }
        measure(state, backend, run);
      });
    }
  }
}

}  // namespace serrate::bench
