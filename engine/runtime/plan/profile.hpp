// What each line of a query or script cost, for --explain and serrate.explain.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "runtime/graph/origin.hpp"

namespace serrate {

class Device;

struct LineCost {
  /// With no file, work that a C++ program asked for.
  SourceLine line;
  /// By kernel name.
  std::map<std::string, std::int64_t> launches = {};
  /// What generators supplied, such as the columns of a file, for this line's kernels.
  std::int64_t bytes_loaded = 0;
  std::int64_t bytes_allocated = 0;
  double seconds = 0;
  /// The lines whose kernels computed this line's expressions, as "name:number".
  std::set<std::string> fused_into = {};
};

/// Collects the steps that any thread runs while it lives. Each kernel is waited for meanwhile, to time it.
class Profile {
 public:
  Profile();
  ~Profile();
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;

  static bool is_any_open();

  /// In order of file and line.
  std::vector<LineCost> lines() const;

 private:
  friend class Meter;
  std::map<std::pair<std::string, int>, LineCost> lines_;
};

/// Measures one step, and adds it to the open profiles at its end. Does nothing if there are none.
class Meter {
 public:
  explicit Meter(const Origin& origin);
  ~Meter();
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;

  explicit operator bool() const { return is_on_; }

  void note_launch(Device& device, const char* kernel);
  void note_loaded(std::int64_t bytes) { cost_.bytes_loaded += bytes; }
  void note_allocated(std::int64_t bytes) { cost_.bytes_allocated += bytes; }
  void note_fused(std::vector<Origin> origins) { fused_ = std::move(origins); }
  /// For a step that only runs other steps. Returns its origin.
  Origin discard();

 private:
  bool is_on_;
  Origin origin_;
  LineCost cost_;
  std::vector<Origin> fused_;
  std::chrono::steady_clock::time_point start_;
};

/// "dimuon.query:4", without the file's folder.
std::string place_of(const SourceLine& line);

/// A table with a row for each line.
std::string to_string(const std::vector<LineCost>& lines);

}  // namespace serrate
