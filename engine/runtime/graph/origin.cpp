#include "runtime/graph/origin.hpp"

#include <utility>

namespace serrate {
namespace {

thread_local Origin origin;

}  // namespace

const Origin& Origin::current() { return origin; }

OperationScope::OperationScope(std::string_view name) : is_outermost_(origin.operation.empty()) {
  if (is_outermost_) origin.operation = name;
}

OperationScope::~OperationScope() {
  if (is_outermost_) origin.operation = {};
}

LineScope::LineScope(std::shared_ptr<const SourceLine> line) : outer_(std::exchange(origin, {{}, std::move(line)})) {}

LineScope::~LineScope() { origin = std::move(outer_); }

}  // namespace serrate
