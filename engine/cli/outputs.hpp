// A query's result on standard output.
#pragma once

#include <serrate/query.hpp>

#include "io/disk/row_writer.hpp"

namespace serrate::cli {

std::unique_ptr<RowWriter> printed_json();

/// The first and last rows.
std::unique_ptr<RowWriter> printed_text();
/// The same, or a plot, for any result that is at hand.
void print_text(const Result& result);

}  // namespace serrate::cli
