// Selecting rows of a record costs nothing for the fields that are not used.
#include <numeric>

#include "runtime/graph/node.hpp"
#include "support.hpp"

namespace serrate {
namespace {

constexpr int kRows = 100;

std::string name_of(int field) { return "field" + std::to_string(field); }

// Row r has r - k in field k.
Array table_of(int fields) {
  std::vector<Array> columns;
  std::vector<std::string> names;
  for (int k = 0; k < fields; ++k) {
    std::vector<std::int64_t> items(kRows);
    std::iota(items.begin(), items.end(), -k);
    columns.push_back(from_host(host_buffer(items)));
    names.push_back(name_of(k));
  }
  return zip(columns, {.record = {.fields = names}});
}

// Without its first `count` rows, each dropped by a cut on another field.
Array after_cuts(Array table, int count) {
  for (int k = 0; k < count; ++k) table = table[table[name_of(k)] != 0];
  return table;
}

TEST(WideRecords, CutsMakeNoNodesForOtherFields) {
  const auto nodes_made = [](int fields) {
    const Array table = table_of(fields);
    const std::uint64_t before = Node::latest_id();
    EXPECT_EQ(after_cuts(table, 40).length(), kRows - 40);
    return Node::latest_id() - before;
  };
  EXPECT_EQ(nodes_made(400), nodes_made(40));
}

TEST(WideRecords, CutsWithinListsMakeNoNodesForOtherFields) {
  const auto nodes_made = [](int fields) {
    const Array lists = unflatten(table_of(fields), from_host(host_buffer(std::vector<std::int64_t>{70, 30})));
    const std::uint64_t before = Node::latest_id();
    EXPECT_EQ(after_cuts(lists, 40)["field0"][0].length(), 30);
    return Node::latest_id() - before;
  };
  EXPECT_EQ(nodes_made(400), nodes_made(40));
}

TEST(WideRecords, AFieldOfTheRowsIsTheRowsOfTheField) {
  const Array table = after_cuts(table_of(40), 2);
  const Array cut = table["field0"] > 50;
  const Array done = materialize(table["field9"][cut] * 2);
  EXPECT_FALSE((table[cut]["field9"] * 2).is_virtual());
}

TEST(WideRecords, ThreadsMayAskForOneFieldOrForAll) {
  const Array rows = after_cuts(table_of(40), 20);
  race([&](int thread) {
    const Array source = thread % 2 == 0 ? rows : materialize(rows);
    EXPECT_EQ(to_json(source[name_of(thread)][0].to_list()), std::to_string(20 - thread));
  });
  EXPECT_THAT(error_of([&] { return after_cuts(rows, 1)["Field1"]; }), HasSubstr("did you mean \"field1\""));
}

}  // namespace
}  // namespace serrate
