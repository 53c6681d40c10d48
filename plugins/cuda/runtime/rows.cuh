// A row is 32 consecutive items of a tile, one for each lane.
#pragma once

#include "runtime/tiles.cuh"

#define SERRATE_EACH_ROW(row) _Pragma("unroll") for (int row = 0; row < N; ++row)

namespace serrate::cuda {

/// A lane's items of one value.
template <class T, int N>
struct Rows {
  T at[N];
};

template <int N, class Function>
SERRATE_DEVICE auto make_rows(const Function& function) {
  Rows<decltype(function(0)), N> rows;
  SERRATE_EACH_ROW(row) rows.at[row] = function(row);
  return rows;
}

/// N consecutive rows of a tile. Index is a type that holds the index of any item.
template <int N, class Index>
struct TileRows {
  Tile tile;
  int first_row;

  SERRATE_DEVICE int place(int row) const { return Tile::place(first_row + row); }
  SERRATE_DEVICE bool has(int row) const { return tile.has(first_row + row); }
  /// Adding a row to this, rather than to each index, leaves the sum to the address of a load or store.
  SERRATE_DEVICE Index first_index() const { return static_cast<Index>(tile.begin) + place(0); }
};

}  // namespace serrate::cuda
