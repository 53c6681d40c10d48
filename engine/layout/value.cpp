#include <serrate/value.hpp>

namespace serrate {

// Out of line, so that users of the header do not each compile the recursive variant's members.
Value::Value() = default;
Value::Value(Variant data) : data_(std::move(data)) {}
Value::Value(None /*none*/) {}
Value::Value(bool value) : data_(value) {}
Value::Value(double value) : data_(value) {}
Value::Value(std::complex<double> value) : data_(value) {}
Value::Value(std::string text) : data_(std::move(text)) {}
Value::Value(const char* text) : data_(std::string(text)) {}
Value::Value(Bytes bytes) : data_(std::move(bytes)) {}
Value::Value(Time time) : data_(std::move(time)) {}
Value::Value(List list) : data_(std::move(list)) {}
Value::Value(Tuple tuple) : data_(std::move(tuple)) {}
Value::Value(Record record) : data_(std::move(record)) {}
Value::Value(const Value&) = default;
Value::Value(Value&&) noexcept = default;
Value& Value::operator=(const Value&) = default;
Value& Value::operator=(Value&&) noexcept = default;
Value::~Value() = default;

Value Value::decimal(std::string digits) {
  Value value(std::move(digits));
  value.is_decimal_ = true;
  return value;
}

bool Value::operator==(const Value& other) const { return data_ == other.data_ && is_decimal_ == other.is_decimal_; }
bool Value::Tuple::operator==(const Tuple& other) const { return items == other.items; }

}  // namespace serrate
