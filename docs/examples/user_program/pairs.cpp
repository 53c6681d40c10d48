// Writes a few events to Parquet, opens them as a virtual array, and histograms the summed pt of opposite-charge pairs.
#include <iostream>
#include <serrate/files.hpp>
#include <serrate/histogram.hpp>
#include <serrate/operations.hpp>

namespace sr = serrate;

constexpr const char* kEvents = R"([
  {"muons": [{"pt": 10.0, "charge": 1}, {"pt": 20.0, "charge": -1}, {"pt": 45.0, "charge": 1}]},
  {"muons": []},
  {"muons": [{"pt": 5.0, "charge": -1}, {"pt": 30.0, "charge": 1}]}
])";

int main(int count, char** arguments) {
  if (count != 2) {
    std::cerr << "usage: pairs NEW_FILE.parquet\n";
    return 2;
  }
  try {
    sr::to_parquet(sr::from_json(kEvents), arguments[1]);

    // With no backend named, this is the one in SERRATE_BACKEND, or cpu.
    const sr::Array muons = sr::from_parquet(arguments[1])["muons"];
    const std::vector<sr::Array> pair = sr::unzip(sr::combinations(muons, 2));
    const sr::Array opposite = pair[0]["charge"] != pair[1]["charge"];
    const sr::Array pt = (pair[0]["pt"] + pair[1]["pt"])[opposite];

    std::cout << "pairs in each event: " << sr::to_json(sr::num(pt)) << "\ncounts:";
    for (const double entries : sr::histogram(pt, {.bins = 4, .range = {{0, 100}}}).counts()) {
      std::cout << ' ' << entries;
    }
    std::cout << '\n';
  } catch (const sr::Error& error) {
    std::cerr << "pairs: " << error.what() << '\n';
    return 1;
  }
}
