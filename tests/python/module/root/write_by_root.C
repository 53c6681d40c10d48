// Writes by_root.root, with what uproot cannot write. ROOT 6.34 or later runs it: root -l -b -q write_by_root.C+
#include <TClonesArray.h>
#include <TFile.h>
#include <TRef.h>
#include <TTree.h>
#include <TVector2.h>

#include <ROOT/RNTupleModel.hxx>
#include <ROOT/RNTupleWriter.hxx>

void write_tree() {
  TTree tree("Events", "");
  tree.SetAutoFlush(20);
  int count = 0;
  float listed[4], matrix[2][3], pairs[4][2];
  Double32_t coarse = 0;
  struct {
    double x;
    int y, z[2];
  } leaves;
  std::vector<float> floats;
  std::vector<short> shorts;
  std::vector<bool> flags;
  std::vector<std::vector<double>> nested;
  std::string text;
  TVector2 point;
  tree.Branch("count", &count);
  // The baskets of these two are smaller than a cluster.
  tree.Branch("listed", listed, "listed[count]/F", 200);
  tree.Branch("floats", &floats, 300);
  tree.Branch("matrix", matrix, "matrix[2][3]/F");
  tree.Branch("pairs", pairs, "pairs[count][2]/F");
  tree.Branch("coarse", &coarse, "coarse/d[0,100,12]");
  tree.Branch("leaves", &leaves, "x/D:y/I:z[2]/I");
  tree.Branch("shorts", &shorts);
  tree.Branch("flags", &flags);
  tree.Branch("nested", &nested);
  tree.Branch("text", &text);
  tree.Branch("point", &point);
  for (int entry = 0; entry < 70; ++entry) {
    count = entry * 7 % 5;
    floats.clear(), shorts.clear(), flags.clear(), nested.clear();
    for (int k = 0; k < count; ++k) {
      listed[k] = pairs[k][0] = entry + k / 4.0, pairs[k][1] = -k;
      floats.push_back(listed[k]), shorts.push_back(k - entry), flags.push_back((entry + k) % 3 == 0);
      nested.emplace_back(k, entry);
    }
    for (int k = 0; k < 6; ++k) matrix[k / 3][k % 3] = 10 * entry + k;
    coarse = entry, leaves = {entry / 2.0, -entry, {entry, 1}}, text = std::string(count, 'a' + entry % 26);
    point.Set(1.0 * entry, 2.0 * entry);
    tree.Fill();
  }
  // Unlike Write(), this leaves the last baskets inside the tree's metadata.
  gDirectory->WriteTObject(&tree);
}

struct Track : TObject {
  TRef link;
  ClassDefOverride(Track, 1)
};

void write_odd_tree() {
  TTree tree("Odd", "");
  ROOT::TIOFeatures features;
  features.Set(ROOT::Experimental::EIOFeatures::kGenerateOffsetMap);
  tree.SetIOFeatures(features);
  int count = 0, listed[3] = {7, 8, 9};
  std::vector<int> ints;
  tree.Branch("count", &count);
  tree.Branch("listed", listed, "listed[count]/I");
  tree.Branch("ints", &ints);
  TClonesArray tracks("Track");
  tree.Branch("tracks", &tracks);
  for (; count < 4; ++count) {
    if (count == 2) tree.Branch("late", &count);
    ints.assign(listed, listed + count);
    if (count % 2 == 1) {
      auto* track = static_cast<Track*>(tracks.ConstructedAt(count / 2));
      track->link = track;
    }
    tree.Fill();
  }
  tree.Write();
}

void write_rntuple(TFile& file, const char* name, int compression) {
  auto model = ROOT::RNTupleModel::Create();
  auto number = model->MakeField<double>("number");
  auto floats = model->MakeField<std::vector<float>>("floats");
  auto shorts = model->MakeField<std::vector<std::int16_t>>("shorts");
  auto flags = model->MakeField<std::vector<bool>>("flags");
  auto large = model->MakeField<std::int64_t>("large");
  auto positive = model->MakeField<std::uint32_t>("positive");
  auto text = model->MakeField<std::string>("text");
  ROOT::RNTupleWriteOptions options;
  // With compression, the bytes of numbers are split.
  options.SetCompression(compression);
  options.SetInitialUnzippedPageSize(64);
  options.SetMaxUnzippedPageSize(128);
  auto writer = ROOT::RNTupleWriter::Append(std::move(model), name, file, options);
  for (int entry = 0; entry < 70; ++entry) {
    const int count = entry * 7 % 5;
    *number = entry + 0.5, *large = INT64_MIN / 40 * (entry - 30), *positive = ~entry, *text = std::string(count, 'a');
    floats->assign(count, entry), shorts->assign(entry < 20 ? 0 : count, 40 - entry), flags->assign(count, entry % 3);
    writer->Fill();
    if (entry % 20 == 19) writer->CommitCluster();
  }
}

void write_by_root() {
  TFile file("by_root.root", "RECREATE");
  write_tree();
  write_odd_tree();
  write_rntuple(file, "Tuple", 0);
  write_rntuple(file, "Split", 505);
}
