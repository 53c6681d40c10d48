// Whether two whole arrays are equal.
#include <algorithm>

#include "layout/take.hpp"
#include "ops/table/operation.hpp"
#include "ops/ufunc/ufunc.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

// Compares contents of equal length, all of whose items are live.
class Comparison {
 public:
  Comparison(const Call& call, const EqualOptions& options, const CloseOptions* tolerance)
      : call_(call), options_(options), tolerance_(tolerance) {}

  bool whole() const {
    return call_.is_scalar(0) == call_.is_scalar(1) && call_[0].length().get() == call_[1].length().get() &&
           (*this)(call_[0], call_[1]);
  }

  bool operator()(const Content& a, const Content& b) const {
    if (a.as_union() != nullptr) return unions(*a.as_union(), b);
    if (b.as_union() != nullptr) return unions(*b.as_union(), a);
    if (options_.check_parameters && a.parameters() != b.parameters()) return false;
    if (a.option() != nullptr && b.option() != nullptr) {
      const Buffer& valid = a.option()->valid;
      return !first_true(differs(valid, b.option()->valid)) &&
             (*this)(keep_where(a.option()->content, valid), keep_where(b.option()->content, valid));
    }
    if (a.list() != nullptr && b.list() != nullptr) {
      return Comparison(call_, options_, a.is_string() ? nullptr : tolerance_)
          .lists(packed(*a.list()), packed(*b.list()));
    }
    if (a.record() != nullptr && b.record() != nullptr) return records(*a.record(), *b.record());
    if (a.primitive() != nullptr && b.primitive() != nullptr) return numbers({*a.primitive()}, {*b.primitive()});
    require_supported(a);
    require_supported(b);
    return a.unknown() != nullptr && b.unknown() != nullptr;
  }

 private:
  // Only the branches that occur count, in any order.
  bool unions(const Union& a, const Content& b) const {
    for (std::size_t k = 0; k < a.branches.size(); ++k) {
      const Buffer here = both(a.is_branch(k), validity(a.branches[k]));
      if (first_true(here) && !(*this)(keep_where(a.branches[k], here), keep_where(b, here))) return false;
    }
    const Buffer valid = validity(make_union(a.tags, a.branches));
    return !valid || (validity(b) && !first_true(differs(valid, validity(b))));
  }

  bool lists(const List& a, const List& b) const {
    const bool both_regular = a.lists->size() && b.lists->size();
    if ((options_.check_regular || both_regular) && a.lists->size() != b.lists->size()) return false;
    return !first_true(differs(a.lists->counts(), b.lists->counts())) && (*this)(a.content, b.content);
  }

  bool records(const Record& a, const Record& b) const {
    return a.is_tuple == b.is_tuple && a.names.size() == b.names.size() &&
           std::all_of(a.names.begin(), a.names.end(), [&](const std::string& name) {
             return b.find(name) && (*this)(a.fields[a.index(name)], b.fields[b.index(name)]);
           });
  }

  bool numbers(const Term& a, const Term& b) const {
    const Dtype& x = a.numbers.dtype;
    const Dtype& y = b.numbers.dtype;
    const bool alike =
        (x.is_integer() && y.is_integer()) || (x.is_float() && y.is_float()) || (x.is_complex() && y.is_complex());
    if (x != y && (options_.dtype_exact || !alike)) return false;
    if (tolerance_ != nullptr && !x.is_bool()) {
      const Array close = isclose(wrap(make_primitive(a.numbers)), wrap(make_primitive(b.numbers)), *tolerance_);
      return !first_true(~close.state().content.primitive()->data);
    }
    const auto is_nan = [this](const Term& term) { return compute_ufunc(call_, find_ufunc("isnan"), term, term).data; };
    const Buffer different = compute_ufunc(call_, find_ufunc("not_equal"), a, b).data;
    return !first_true(options_.equal_nan ? different & ~(is_nan(a) & is_nan(b)) : different);
  }

  const Call& call_;
  const EqualOptions& options_;
  const CloseOptions* tolerance_;
};

}  // namespace

bool array_equal(const Array& a, const Array& b, const EqualOptions& options) {
  return Comparison(Call("array_equal", {a, b}), options, nullptr).whole();
}

bool almost_equal(const Array& a, const Array& b, const CloseOptions& tolerance, const EqualOptions& options) {
  return Comparison(Call("almost_equal", {a, b}), options, &tolerance).whole();
}

namespace {

Object call_array_equal(const Arguments& a) {
  const EqualOptions options{a.get<bool>("equal_nan"), a.get<bool>("dtype_exact"), a.get<bool>("check_parameters"),
                             a.get<bool>("check_regular")};
  return {Array(array_equal(a.get<Array>("a1"), a.get<Array>("a2"), options))};
}

Object call_almost_equal(const Arguments& a) {
  const EqualOptions options{false, a.get<bool>("dtype_exact"), a.get<bool>("check_parameters"),
                             a.get<bool>("check_regular")};
  const CloseOptions tolerance{a.get<double>("rtol"), a.get<double>("atol")};
  return {Array(almost_equal(a.get<Array>("left"), a.get<Array>("right"), tolerance, options))};
}

const Declare kOperations{
    "Elementwise",
    {
        {.name = "array_equal",
         .parameters = {{"a1", kRows},
                        {"a2", kRows},
                        {"equal_nan", kFlag, false},
                        {"dtype_exact", kFlag, true},
                        {"same_content_types", kFlag, true},
                        {"check_parameters", kFlag, true},
                        {"check_regular", kFlag, true},
                        {"check_named_axis", kFlag, true}},
         .returns = {"bool"},
         .summary = "Whether two arrays have the same structure and values.",
         .example = {"sr.array_equal([[1, 2], [3]], [[1], [2, 3]])", "False"},
         .rows = kAllRows,
         .call = call_array_equal},
        {.name = "almost_equal",
         .parameters = {{"left", kRows}, {"right", kRows}},
         .keywords = {{"rtol", kReal, 1e-5},
                      {"atol", kReal, 1e-8},
                      {"dtype_exact", kFlag, true},
                      {"check_parameters", kFlag, true},
                      {"check_regular", kFlag, true},
                      {"check_named_axis", kFlag, true}},
         .returns = {"bool"},
         .summary = "Whether two arrays have the same structure, and values that are close as for `isclose`.",
         .example = {"sr.almost_equal([[0.1 + 0.2], []], [[0.3], []])", "True"},
         .rows = kAllRows,
         .call = call_almost_equal},
    }};

}  // namespace
}  // namespace serrate
