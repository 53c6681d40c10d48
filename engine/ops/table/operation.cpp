#include "ops/table/operation.hpp"

#include "base/text.hpp"

namespace serrate {
namespace {

// Never destroyed, since other threads may still call operations while the process exits.
std::map<std::string_view, Operation>& table() {
  static auto& operations = *new std::map<std::string_view, Operation>;
  return operations;
}

}  // namespace

const Parameter* Operation::find(std::string_view parameter) const {
  for (const auto* group : {&parameters, &keywords}) {
    for (const Parameter& candidate : *group) {
      if (candidate.name == parameter) return &candidate;
    }
  }
  return nullptr;
}

Declare::Declare(std::string_view section, std::vector<Operation> operations) {
  for (Operation& operation : operations) {
    const std::string_view name = operation.name;
    operation.section = section;
    table().emplace(name, std::move(operation));
  }
}

const std::map<std::string_view, Operation>& all_operations() { return table(); }

const Operation& find_operation(std::string_view name) {
  const auto found = table().find(name);
  if (found != table().end()) return found->second;
  throw Error(ErrorKind::value, "no function " + quote(name) + suggestion(name, query_functions()));
}

std::vector<std::string> query_functions() {
  std::vector<std::string> names;
  for (const auto& [name, operation] : table()) names.emplace_back(name);
  return names;
}

}  // namespace serrate
