// The files of a dataset as one virtual array.
#pragma once

#include <serrate/dataset.hpp>

#include "layout/content.hpp"

namespace serrate {

struct Piece {
  OpenedFile file;
  Value::Record partition = {};
};

/// One file's rows, in its own type. A scalar is one row.
Content rows_of(const Piece& piece, const Backend& backend);

/// The rows of one or more pieces, end to end. A subscript on them reads only the row groups that it needs.
/// `like`, if not null, has no rows, and the type of a dataset that the pieces are parts of.
Array join_files(std::vector<Piece> pieces, const Backend& backend, const Content& like = {});

}  // namespace serrate
