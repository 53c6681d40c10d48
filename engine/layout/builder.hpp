// Builds an array from items that arrive one at a time, inferring its type as Awkward's ArrayBuilder does.
#pragma once

#include <complex>
#include <serrate/value.hpp>
#include <unordered_map>

#include "layout/content.hpp"
#include "runtime/graph/generator.hpp"

namespace serrate {

using Uploader = Buffer (*)(Device&, const HostItems&);

/// Integers and floats make floats; other mixtures make a union; a record's field is missing wherever it is absent.
/// Integers from 2^63 up make uint64, and are refused beside negative ones. An integer that a float would round is
/// refused beside floats.
class Builder {
 public:
  Builder();
  ~Builder();
  Builder(Builder&& other) noexcept;
  Builder& operator=(Builder&& other) noexcept;

  void add(const Value& value);
  void add_none();
  void add_bool(bool value);
  void add_integer(std::int64_t value);
  void add_unsigned(std::uint64_t value);
  void add_real(double value);
  void add_string(std::string_view text, bool is_text = true);

  /// Add the list's items to the builder returned, then end the list.
  Builder& begin_list();
  void end_list();

  /// Add one item to each of the builders returned.
  std::span<Builder> begin_tuple(std::size_t size);

  /// Add one item to each field that the record has, then end the record. Throws if a field is given twice.
  void begin_record();
  Builder& field(std::string_view name);
  void end_record();

  std::int64_t length() const { return length_; }
  /// `send` is upload() or upload_literal().
  Content finish(Device& device, Uploader send = upload) &&;

 private:
  enum class Kind { boolean, number, decimal, time, string, bytes, list, tuple, record };
  struct Branch;

  Branch& next(Kind kind, std::string_view variety = {});
  void add_time(Value::Time time);
  void note(int tag, std::int64_t position);

  std::vector<std::unique_ptr<Branch>> branches_;
  Branch* open_ = nullptr;
  std::int64_t length_ = 0;
  // Both stay empty while every item is in the first branch.
  std::vector<std::int8_t> tags_;
  std::vector<std::int64_t> positions_;
  bool has_none_ = false;
};

}  // namespace serrate
