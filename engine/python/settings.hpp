// The keywords of the readers and writers, as the engine's structs of options. All of this needs the GIL.
#pragma once

#include <nanobind/stl/pair.h>

#include <serrate/io.hpp>

#include "python/convert.hpp"

namespace serrate::python {

/// Sets `option` to the keyword's value, unless that is absent or None.
template <class Option>
void read_setting(const nb::dict& given, const char* name, Option& option) {
  if (!given.contains(name) || given[name].is_none() || nb::try_cast(given[name], option)) return;
  throw Error(ErrorKind::type, std::string(name) + " cannot be " + to_text(nb::repr(given[name])));
}

ArrowOptions arrow_options(const nb::dict& given);
JsonWriteOptions json_write_options(const nb::dict& given);

/// The schema's metadata, from bytes to bytes.
nb::dict from_metadata(const ArrowSchema& schema);

}  // namespace serrate::python
