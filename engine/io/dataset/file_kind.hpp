// Names a file that is not of the kind that was expected.
#pragma once

#include <optional>
#include <string_view>

namespace serrate {

/// How many of a file's first bytes tell its kind.
inline constexpr std::size_t kTellingBytes = 4096;

inline constexpr std::string_view kCsvKind =
    "a table in CSV or TSV, which is not read; load it with pyarrow.csv and pass that to from_arrow, or convert it to "
    "Parquet";

/// Words to follow "it is", with what to do, for a file that begins so. Nothing for an unknown kind or for JSON, which
/// may be in gzip.
std::optional<std::string_view> kind_of_file(std::string_view start);

/// Throws if kind_of_file() knows the kind.
void refuse_what_is_not_json(std::string_view start, std::string_view name);

}  // namespace serrate
