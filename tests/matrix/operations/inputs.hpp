// The named arrays that operation cells compute on, in every kind of layout. T is the dtype under test.
//
//   x, y   var * T, with equal counts; y has gaps and is out of order
//   o      var * ?T, with the counts of x and a bit mask        l   option[var * T]
//   d      var * var * T                                        g   3 * 2 * T
//   k      T, one for each row                                  n   int64, the counts of x
//   m      var * bool, with the counts of x                     f   bool, one for each row
//   i      var * int64, ranks that exist in x, some negative    s   var * string, with the counts of x
//   r      var * {a: T, b: int32, c: var * T}                   u   union[T, var * T]
#pragma once

#include <serrate/query.hpp>

#include "cell.hpp"

namespace serrate::matrix {

class Inputs {
 public:
  Inputs(Random& random, const Shape& shape, std::string dtype, Values kind);

  /// Runs the query on the reference with materialized inputs and on each subject in the mode, and compares the types
  /// and bits, or the errors. Returns whether it gave a result from inputs with items.
  bool compare(Trial& trial, const std::string& query, Mode mode);

 private:
  struct Source {
    std::string form;
    std::map<std::string, HostBuffer> buffers;
  };

  std::string account(const std::string& query, const Subject& subject, const Subject& reference, Mode mode);
  const Source& source(char name);
  std::map<std::string, Array> arrays(const std::string& query, const Backend& backend, Mode mode);

  Random random_;
  Shape shape_;
  std::string dtype_;
  Values kind_;
  std::map<char, Source> sources_;
};

/// Every dtype, each with one of the list shapes. The seed decides which.
std::vector<Inputs> input_sets(Trial& trial);

}  // namespace serrate::matrix
