// The program's commands. Each prints its result, or throws.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace serrate::cli {

/// The command line is wrong, as opposed to the data: exit status 2.
struct WrongCall : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct QueryCommand {
  std::vector<std::string> arguments;
  std::vector<std::string> expression;
  std::string backend;
  std::string format = "text";
  std::string output;
  bool digest = false;
  bool materialize = false;
  bool explain = false;
  bool plan = false;
  bool stream = false;
  /// 0 for the default.
  std::int64_t part_rows = 0;

  void run() const;
};

void list_backends(bool as_json);

/// Writes a plugin project into a new or empty folder. `memory` is "host" or "private".
void new_backend(const std::string& name, const std::string& folder, const std::string& memory);

/// Prints the time of each kernel on each of these backends. Throws afterwards if a kernel failed.
void bench(const std::vector<std::string>& names, std::int64_t items);

}  // namespace serrate::cli
