#include "io/formats/formats.hpp"

namespace serrate::files {

constinit const Formats serrate_arrow_formats{open_parquet, open_arrow_ipc, create_parquet, create_arrow_ipc};

}  // namespace serrate::files
