// Opens ROOT files. serrate._root reads their metadata with uproot, and io/root decodes them.
#pragma once

#include <serrate/dataset.hpp>

#include "python/work.hpp"

namespace serrate::python {

/// Opens a tree of a path, or of a name in the serrate._remote Store, as a source whose groups are the tree's clusters.
/// With no `tree`, each file must have just one. With the `schema` "nanoaod" the branches come grouped into
/// collections, to which serrate._root.with_schema adds the behaviors. sr.explain hears of the columns that are read.
///
/// This needs the GIL. The opener and its sources call Python, so of the pool's tasks only `nesting` ones may use them.
FileOpener root_opener(nb::handle store, const std::optional<std::string>& tree,
                       const std::optional<std::string>& schema = std::nullopt);

void define_root(nb::module_& module);

}  // namespace serrate::python
