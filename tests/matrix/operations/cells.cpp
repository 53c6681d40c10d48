// A cell for each function of the query language, and for subscripts. inputs.hpp describes the names.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <serrate/operations.hpp>

#include "inputs.hpp"

namespace serrate::matrix {
namespace {

using Queries = std::vector<std::string>;

// "@" stands for the cell's name. A query that starts with "!" is there for its errors.
struct Family {
  std::vector<std::string> cells;
  Queries queries;
};

#define SERRATE_NAME(name) #name,

const std::vector<Family>& families() {
  static const std::vector<Family> all = {
      {{SERRATE_UNARY_UFUNCS(SERRATE_NAME) "real", "imag", "nan_to_none", "nan_to_num", "zeros_like", "ones_like"},
       {"@(o)"}},
      {{SERRATE_BINARY_UFUNCS(SERRATE_NAME) "isclose", "divmod"}, {"@(x, y)", "@(l, k), @(g, 2)"}},
      {{"frexp", "modf", "angle"}, {"@(o)"}},
      {{"sum", "prod", "min", "max", "argmin", "argmax", "any", "all", "count", "count_nonzero", "ptp", "median"},
       {"@(y, axis=1), @(o, axis=-1, keepdims=True, mask_identity=True), @(l)",
        "@(d, axis=1), @(g, axis=0), @(l, axis=0)"}},
      {{"nansum", "nanprod", "nanmin", "nanmax", "nanargmin", "nanargmax", "nanmean", "nanvar", "nanstd", "softmax"},
       {"@(o, axis=1)"}},
      {{"mean", "var", "std"}, {"@(o, axis=1), @(x, weight=y), @(x, axis=0)"}},
      {{"covar", "corr", "linear_fit"}, {"@(x, o, axis=1)"}},
      {{"moment"}, {"moment(o, 3, axis=1)"}},
      {{"quantile"}, {"quantile(o, 0.3, axis=1), quantile(x, [0, 0.75])"}},
      {{"cumsum"}, {"cumsum(o), cumsum(y, axis=None), cumsum(l, axis=0)"}},
      {{"histogram"},
       {"histogram(o, bins=30, range=(-3, 7.7)), histogram(x, bins=[-1, 0, 0.5, 100])",
        "histogram(x, bins=5, range=(-9, 9), weights=y), histogram(x, bins=1100, range=(-9, 9), weights=y)",
        "histogram(l)"}},
      {{"sort", "argsort"}, {"@(y), @(o, ascending=False), @(l, axis=0), @(k)", "@(s), @(s, ascending=False)"}},
      {{"unique"}, {"unique(o), unique(x, axis=None)", "unique(s)"}},
      {{"run_lengths"}, {"run_lengths(o), run_lengths(k)", "run_lengths(s)"}},
      {{"group_by"}, {"group_by(x, k), group_by(r, m)", "group_by(x, s)"}},
      {{"isin"}, {"isin(o, k), isin(x, y)", "isin(s, ['a', 'aa', ''])"}},
      {{"searchsorted"}, {"searchsorted(sort(k), o), searchsorted(sort(x), y, side='right')"}},
      {{"combinations", "argcombinations"},
       {"@(y[:, :40], 2), @(l[:, :9], 3), @(g, 2, replacement=True), @(k[:12], 4, axis=0)"}},
      {{"cartesian", "argcartesian"},
       {"@([x[:, :30], i]), @([l[:, :5], i, s[:, :2]], nested=True), @([k[:9], f[:5]], axis=0)"}},
      {{"where"}, {"where(m, x, o), where(f, k, y), where(f)", "where(f, s, u)"}},
      {{"broadcast_arrays"},
       {"broadcast_arrays(k, y, d), broadcast_arrays(l, o), broadcast_arrays(u, k)", "!broadcast_arrays(x, i)"}},
      {{"array_equal"}, {"array_equal(x, y), array_equal(u, u), array_equal(o, o, equal_nan=True)"}},
      {{"almost_equal"}, {"@(x, y), @(u, u), @(r, r), @(o, o, atol=1)"}},
      {{"zip_no_broadcast"}, {"@([x, y, o]), @({'a': k, 'b': f})", "!@([x, i])"}},
      {{"round"}, {"round(o), round(x, 1), round(x, -1)"}},
      {{"clip"}, {"clip(o, k, y)"}},
      {{"values_astype"},
       {"[values_astype(o, 'int8'), values_astype(y, 'uint64'), values_astype(x, 'float16')]",
        "t = values_astype(n * 4001 - 9000, 'M8[D]'); values_astype(t, 'M8[M]') - t, values_astype(t, 'M8[Y]')"}},
      {{"full_like"}, {"full_like(r, 3), full_like(s, 2.5)"}},
      {{"len", "fields", "unzip", "ravel", "to_packed"}, {"@(r), @(u), @(l)"}},
      {{"num", "local_index", "firsts", "from_regular"}, {"@(l, axis=1), @(d, axis=2), @(g, axis=-1), @(r, axis=0)"}},
      {{"flatten"}, {"flatten(l), flatten(d, axis=2), flatten(u, axis=None), flatten(l, axis=0)"}},
      {{"unflatten"},
       {"unflatten(flatten(y), n), unflatten(flatten(d, axis=2), flatten(num(d, axis=2)), axis=1)",
        "!unflatten(k, n)"}},
      {{"concatenate"},
       {"concatenate([x, l, o]), concatenate([y, l, 1], axis=1), concatenate([x, y, o, l, x], axis=1)",
        "concatenate([u, s, k]), concatenate([r, s], axis=1)"}},
      {{"to_regular"}, {"to_regular(from_regular(g)), to_regular(l[n == 2])", "!to_regular(x)"}},
      {{"is_none", "singletons", "drop_none"}, {"@(o, axis=1), @(l, axis=0)"}},
      {{"fill_none"}, {"fill_none(o, 1), fill_none(l, [], axis=0), fill_none(o, 'none')"}},
      {{"pad_none"}, {"pad_none(y, 3), pad_none(l, 2, clip=True), pad_none(d, 2, axis=2)"}},
      {{"mask"}, {"mask(r, m), mask(y, f, valid_when=False), u.mask[f]"}},
      {{"zip"}, {"zip({'a': x, 'b': y, 'c': k}), zip([l, u], depth_limit=1)"}},
      {{"with_field"}, {"with_field(r, y, 'b'), with_field(r, k, 'e')"}},
      {{"without_field", "with_name"}, {"@(r, 'c')"}},
      {{"enforce_type"},
       {"enforce_type(o, 'var * ?float32'), enforce_type(r, 'var * {c: var * ?int16, e: ?string}')",
        "enforce_type(l[n == 2], '?2 * int8'), enforce_type(u.mask[f], '?unknown')", "!enforce_type(l, 'var * int8')",
        "enforce_type(concatenate([n, s]), 'union[var * bytes, int64]')", "!enforce_type(u, 'float64')"}},
      {{"strings_astype"},
       {"strings_astype(where(m, '-120', ' 9223372036854775807'), 'int64'), strings_astype(s, 'bool')",
        "!strings_astype(s, 'uint8')"}},
      {{"merge_union_of_records"}, {"@(concatenate([zip({'a': k, 'b': n}), zip({'b': f, 'c': k})]))"}},
      {{"merge_option_of_records"}, {"@(r.mask[m], axis=1)"}},
      {{"broadcast_fields"}, {"@(r, zip({'e': o}))"}},
      {{"with_parameter"}, {"@(l, 'unit', ['GeV', 1])"}},
      {{"parameters", "without_parameters", "is_tuple", "is_valid", "validity_error"}, {"@(r), @(s), @(u)"}},
      {{"to_categorical", "from_categorical", "is_categorical", "categories"}, {"@(to_categorical(s.mask[m]))"}},
      {{"px", "py", "pz", "pt", "phi", "eta", "rapidity", "energy", "mass"},
       {"v = zip({'pt': x, 'phi': y, 'eta': o, 'mass': k}, with_name='Momentum4D'); @(v), @(v + v[:, ::-1] * 2)"}},
      {{"delta_phi", "delta_r", "boost", "metric_table", "nearest"},
       {"v = zip({'x': x, 'y': y, 'z': o, 't': k})[:, :12]; @(v, v[:, ::-1])"}},
      {{"vector_sum"}, {"@(zip({'pt': x, 'phi': y, 'theta': o, 'mass': k}), axis=1)"}},
      {{"uniform", "normal"}, {"@(n), @(n * 7919, like=l, seed=-3), @(n, like=d)"}},
      {{"subscript"},
       {"y[1:], l[::-2], d[:, 1:, :-1], x[:, ::3], g[..., 1], g[:, [2, 0], [1, 0]], r['c', :, :2], x[newaxis]",
        "r[m], y[i], l[i], o[f], s[m.mask[f]], d[m], u[f], x[argmax(m, axis=1, keepdims=True)]", "!x[:, 1]", "y[2]",
        "!x[m[::-1]]", "concatenate([k[:0], [3, 1, 4]])[i % 3]",
        "s == 'a', s != s[:, ::-1], s < 'ab', s >= s[:, ::-1]"}},
  };
  return all;
}

#undef SERRATE_NAME

void run_cell(Trial& trial, const std::string& cell, const Queries& queries, Mode mode) {
  std::vector<Inputs> sets = input_sets(trial);
  for (std::string query : queries) {
    for (std::size_t at = query.find('@'); at != std::string::npos; at = query.find('@')) query.replace(at, 1, cell);
    const bool is_for_errors = query.starts_with('!');
    int results = 0;
    for (Inputs& inputs : sets) results += inputs.compare(trial, query.substr(is_for_errors ? 1 : 0), mode) ? 1 : 0;
    EXPECT_TRUE(is_for_errors || results > 0) << query << " gave only errors, so no values were compared";
  }
}

// Steps that keep a var * T over the rows of x, with "#" for the earlier values that they use.
std::string random_chain(Random& random) {
  static const Queries steps = {"# + #",
                                "# * #",
                                "# - k",
                                "minimum(#, #)",
                                "where(m, #, #)",
                                "abs(#)",
                                "sin(#)",
                                "# / 3",
                                "sqrt(#)",
                                "# % 7",
                                "#[:, ::-1]",
                                "sort(#)",
                                "#[argsort(#)]",
                                "cumsum(#)",
                                "# - sum(#, axis=1)",
                                "fill_none(#.mask[m], 0)",
                                "# * fill_none(max(#[m], axis=1), 1)",
                                "values_astype(#, 'int16')",
                                "values_astype(#, 'float32')",
                                "#[::-1][::-1]",
                                "unflatten(flatten(#), n)",
                                "# + sum(cartesian([#, i], nested=True)['0'], axis=2)",
                                "# + sum(combinations(#[:, :12], 2)['1'], axis=1)",
                                "concatenate([#[:, 1:], #[:, :1]], axis=1)"};
  std::string query = "v0 = x\nv1 = y\n";
  const int count = static_cast<int>(random.between(4, 24));
  for (int step = 2; step < count; ++step) {
    std::string text = random.pick(steps);
    for (std::size_t at = text.find('#'); at != std::string::npos; at = text.find('#')) {
      text.replace(at, 1, fmt::format("v{}", random.between(std::max(0, step - 3), step - 1)));
    }
    query += fmt::format("v{} = {}\n", step, text);
  }
  return query + fmt::format("v{}, v{}[m]", count - 1, count - 2);
}

bool add_cells() {
  for (const Mode mode : {Mode::materialized, Mode::all_virtual, Mode::mixed}) {
    for (const Family& family : families()) {
      for (const std::string& cell : family.cells) {
        add_case({.cell = cell,
                  .part = "layouts",
                  .level = Level::operation,
                  .mode = mode,
                  .body = [&family, &cell, mode](Trial& trial) { run_cell(trial, cell, family.queries, mode); }});
      }
    }
    add_case(
        {.cell = "chains", .part = "random", .level = Level::operation, .mode = mode, .body = [mode](Trial& trial) {
           run_cell(trial, "", {random_chain(trial.random), random_chain(trial.random), random_chain(trial.random)},
                    mode);
         }});
  }
  return add_case({.cell = "coverage",
                   .part = "functions",
                   .level = Level::operation,
                   .mode = Mode::materialized,
                   .body = [](Trial& trial) {
                     std::string without_cell;
                     for (const std::string& name : query_functions()) {
                       const auto has_it = [&name](const Family& family) {
                         return std::count(family.cells.begin(), family.cells.end(), name) != 0;
                       };
                       if (std::none_of(families().begin(), families().end(), has_it)) without_cell += name + " ";
                     }
                     trial.expect_same(trial.reference, "the functions without a cell", without_cell, "");
                   }});
}

const bool registered = add_cells();

}  // namespace
}  // namespace serrate::matrix
