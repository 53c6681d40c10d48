#include "io/json/spellings.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "ops/traverse.hpp"
#include "runtime/graph/expression.hpp"

namespace serrate {
namespace {

Buffer complex_part(const Record& record, const std::string& name) {
  const Content& field = record.fields[record.index(name)];
  const Primitive* numbers = field.primitive();
  if (numbers != nullptr && !numbers->dtype.is_bool()) return convert(numbers->data, SERRATE_FLOAT64);
  throw Error(ErrorKind::value, fmt::format("the field {} is part of a complex number, so it must hold numbers, not {}",
                                            quote(name), type_of(field)));
}

}  // namespace

Content with_complex_numbers(const Content& content, const JsonSpellings& spellings) {
  if (!spellings.complex_record_fields) return content;
  return rewrite(content, [&names = *spellings.complex_record_fields](const Content& node) {
    const Record* record = node.record();
    if (record == nullptr || !record->find(names.first) || !record->find(names.second)) return Content();
    const Dtype dtype(SERRATE_FLOAT64, Dtype::Family::complex);
    return make_primitive({dtype, complex_part(*record, names.first), complex_part(*record, names.second)});
  });
}

}  // namespace serrate
