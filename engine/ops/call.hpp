// The edge between the public Array and the layout.
#pragma once

#include <serrate/operations.hpp>

#include "layout/content.hpp"
#include "runtime/graph/generator.hpp"
#include "runtime/graph/origin.hpp"

namespace serrate {

struct Array::State {
  /// Null for a literal. A scalar has one item.
  Content content;
  std::optional<Value> literal = std::nullopt;
  bool is_scalar = false;
  /// Whether it moves to the backend of what it is applied to.
  bool follows = false;
};

/// An array of these items. Works out its length, so that asking for its type later loads nothing.
Array wrap(const Content& content);

/// The one item of the content: an array if it is a list, otherwise a scalar.
Array unwrap_item(const Content& content);

/// The operands of one operation, on one backend. While it lives, generators know that they may be needed.
class Call {
 public:
  /// The name is in static storage, since the work that the operation leaves pending refers to it.
  Call(std::string_view name, std::vector<Array> operands);
  Call(std::string_view name, const Array& operand) : Call(name, std::vector{operand}) {}

  std::string_view name() const { return name_; }
  Device& device() const { return *device_; }
  std::size_t size() const { return contents_.size(); }

  /// An operand's items; a scalar has one.
  const Content& operator[](std::size_t which) const { return contents_[which]; }
  const std::vector<Content>& contents() const { return contents_; }
  /// The same, but a scalar is an error.
  const Content& array(std::size_t which = 0) const;

  bool is_scalar(std::size_t which) const { return operands_[which].state().is_scalar; }
  /// The value of a Python number, whose dtype gives way to an array's.
  const Value* literal_number(std::size_t which) const;

  /// Whether it is one missing value.
  bool is_none(std::size_t which) const;
  /// Throws if it is the literal None, which would make every result missing.
  void refuse_none(std::size_t which) const;

  /// A scalar if every operand was one, otherwise an array.
  Array result(const Content& content) const;

  /// Throws "name: message".
  [[noreturn]] void fail(ErrorKind kind, const std::string& message) const;

 private:
  std::string_view name_;
  OperationScope scope_;
  std::vector<Array> operands_;
  Device* device_ = nullptr;
  std::vector<Content> contents_;
  Expectation expectation_;
};

/// The parameters of the records that the options describe. Checks that they name `count` fields, each once.
Parameters record_parameters(const Call& call, const RecordOptions& options, std::size_t count);

}  // namespace serrate
