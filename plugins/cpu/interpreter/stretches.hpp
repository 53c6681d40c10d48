// The values of a program that need not be computed item by item. Within one long list or row, its number stays level
// and the positions in it rise by one. So a gather there reads a single item, or its input in place.
#pragma once

#include <bitset>
#include <span>

#include "loops.hpp"

namespace serrate::cpu {

/// What a value does over a stretch of items.
enum class Course : std::uint8_t {
  varies,
  fixed,  ///< The same for all items, as only constants go into it.
  level,  ///< The same within a stretch.
  ramp,   ///< INDEX plus a level shift.
};

class Stretches {
 public:
  explicit Stretches(const serrate_program& program);

  Course course(int value) const { return courses_[value]; }
  /// Whether the value is level or a ramp.
  bool follows(int value) const { return courses_[value] >= Course::level; }
  std::span<const std::uint8_t> followed() const { return {followed_, count_}; }
  bool follows_lists() const { return follows_lists_; }
  bool has_cuts() const { return cuts_.any(); }

  /// Sets the word of each level value, and the shift of each ramp, for the stretch that starts at `begin` in `list`.
  /// The words of their fixed operands are given. Returns where the stretch ends.
  int64_t enter(int64_t begin, int64_t list, uint64_t* words) const;

 private:
  void find_courses(int64_t shortest);
  Course find_course(int value);
  /// Whether the stretches stay long enough if this value ends so many more.
  bool affords(int value, int64_t cuts);

  const serrate_program& program_;
  int64_t cuts_left_ = 0;
  /// The stretches that lists and divisions make. A comparison can cut each in two.
  int64_t rows_ = 1;
  bool follows_lists_ = false;
  std::size_t count_ = 0;
  std::bitset<SERRATE_MAX_INSTRUCTIONS> cuts_;
  Course courses_[SERRATE_MAX_INSTRUCTIONS];
  std::uint8_t followed_[SERRATE_MAX_INSTRUCTIONS];
};

}  // namespace serrate::cpu
