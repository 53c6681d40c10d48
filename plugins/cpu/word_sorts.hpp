// The unstable sorts of plain integers, on which the sorts of long lists are built.
#pragma once

#include "loops.hpp"

namespace serrate::cpu {

/// Each sorts `count` words in place, and overwrites as many spare ones.
struct WordSorts {
  void (*narrow)(std::int32_t* words, std::int32_t* spare, int64_t count);
  void (*wide)(int64_t* words, int64_t* spare, int64_t count);
};

namespace baseline {
extern const WordSorts kWordSorts;
}
namespace avx2 {
extern const WordSorts kWordSorts;
}
namespace avx512 {
extern const WordSorts kWordSorts;
}

/// Those of the same instruction set as the loops.
const WordSorts& word_sorts(const Loops& loops);

}  // namespace serrate::cpu
